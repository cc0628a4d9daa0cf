/* Operations that are undefined where the source does not run them. */
#include "check.h"

static double f(double *x, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) {
        double v = x[i] - 0.8, d = i % 3 ? x[i] : 0;
        sum += v > 0 ? v * __builtin_elementwise_sqrt(v) : v;
        sum += d != 0 ? x[0] / d : 1;
    }
    return sum;
}
