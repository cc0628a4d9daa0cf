/* C's complex arithmetic. */
#include "check.h"
#include <complex.h>

static double f(double *x, int n) {
    double complex z = 1;
    for (int i = 0; i < n; i += 2) z = z * (x[i] + x[i + 1] * I) / (z + 2) + cexp(I * x[i]);
    return cabs(z) + carg(z);
}
