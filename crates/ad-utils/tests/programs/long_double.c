/* The x87's floats. */
#include "check.h"

static double f(double *x, int n) {
    long double sum = 0;
    for (int i = 1; i < n; i++) sum += (long double)x[i] * x[i - 1] / (1 + sum * sum);
    return sum;
}
