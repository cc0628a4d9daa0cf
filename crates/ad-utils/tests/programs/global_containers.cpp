// Containers and references that outlive the call.
#include "check.h"
#include <map>
#include <vector>

struct Parameters { double stiffness, mass; } parameters;
struct Model { Parameters &own; double energy() const { return own.stiffness * own.mass; } } model{parameters};
std::vector<double> weights(12), history;
std::map<int, double> totals;

static double f(double *x, int n) {
    static std::vector<std::vector<double>> grid(3, std::vector<double>(4));
    parameters = {x[0], x[1]};
    std::copy(x, x + n, weights.begin());
    history.clear();
    for (auto &[key, total] : totals) total = 0;
    for (int i = 0; i < n; i++) {
        grid[i % 3][i % 4] = weights[i] * model.energy();
        history.push_back(std::sin(grid[i % 3][i % 4]));
        totals[i % 5] += history[i / 2];
    }
    double sum = 0;
    for (auto &[key, total] : totals) sum += key * total * total;
    return sum;
}
