/* std::map, whose tree is balanced inside the library. */
#include "check.h"
#include <map>

static double f(double *x, int n) {
    std::map<int, double> bins;
    for (int i = 0; i < n; i++) bins[i * 5 % 7] += x[i] * x[i];
    bins.erase(3);
    double sum = 0;
    for (auto &[key, value] : bins) sum = sum / 2 + key * sin(value);
    return sum;
}
