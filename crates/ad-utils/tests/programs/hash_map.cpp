/* std::unordered_map. */
#include "check.h"
#include <unordered_map>

static double f(double *x, int n) {
    std::unordered_map<int, double> memo;
    for (int i = 0; i < 2 * n; i++) memo[i * 7] = x[i % n] * (memo.count(i) ? memo[i] : 1);
    double sum = 0;
    for (auto &entry : memo) sum += entry.second * entry.second;
    return sum;
}
