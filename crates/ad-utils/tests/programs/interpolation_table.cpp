// A map from floats to floats, whose size lies where a node's value would.
#include "check.h"
#include <map>

static double f(double *x, int n) {
    std::map<double, double> curve;
    for (int i = 0; i < n; i++) curve[i * 0.2] = x[i] * x[0];
    curve.erase(curve.begin());
    auto above = curve.upper_bound(0.7), below = std::prev(above);
    return below->second * above->second;
}
