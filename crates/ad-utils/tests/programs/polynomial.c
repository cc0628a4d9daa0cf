/* Horner's rule, with a loop-carried value. */
#include "check.h"

static double f(double *x, int n) {
    double y = 0;
    for (int i = 1; i < n; i++) y = y * x[0] + x[i];
    return y;
}
