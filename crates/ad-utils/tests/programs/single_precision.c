/* Floats beside doubles. */
#define TOLERANCE 2e-3
#include "check.h"

static double f(double *x, int n) {
    float *v = malloc(n * sizeof *v), sum = 0;
    for (int i = 0; i < n; i++) v[i] = x[i];
    for (int i = 1; i < n; i++) sum += sinf(v[i]) * expf(-v[i - 1]) + sqrtf(v[i]) / 8;
    free(v);
    return sum;
}
