/* std::function, holding a closure over active values. */
#include "check.h"
#include <functional>

static double iterate(const std::function<double(double)> &step, double v, int times) {
    while (times--) v = step(v);
    return v;
}

static double f(double *x, int n) {
    double a = x[0], b = x[1];
    return iterate([a, b](double v) { return a * sin(v) + b; }, x[2], n / 3);
}
