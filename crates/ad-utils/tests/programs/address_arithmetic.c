/* Addresses that pass through integers. */
#include "check.h"
#include <stdint.h>

static double f(double *x, int n) {
    char *block = malloc(n * sizeof *x + 32);
    double *aligned = (double *)(((uintptr_t)block + 31) & ~(uintptr_t)31), sum = 0;
    for (int i = 0; i < n; i++) aligned[i] = *(double *)((uintptr_t)x + 8 * i) * x[0];
    for (double *p = aligned + n - 1; p > aligned; p--) sum += p[0] * p[-1];
    free(block);
    return sum;
}
