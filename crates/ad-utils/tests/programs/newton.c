/* A trip count that depends on the data. */
#include "check.h"

static double cube_root(double v) {
    double r = v;
    while (fabs(r * r * r - v) > 1e-14) r -= (r * r * r - v) / (3 * r * r);
    return r;
}

static double f(double *x, int n) {
    double product = 1;
    for (int i = 0; i < n; i++) product *= cube_root(x[i]);
    return product;
}
