/* memcpy, memmove in both directions, and memset. */
#include "check.h"

static double f(double *x, int n) {
    double *copy = malloc(n * sizeof *copy), sum = 0;
    memcpy(copy, x, n * sizeof *x);
    memmove(x + 1, x, (n - 1) * sizeof *x);
    memmove(copy, copy + 2, (n - 2) * sizeof *x);
    memset(x + 4, 0, n / 4 * sizeof *x);
    for (int i = 0; i < n; i++) sum += (x[i] + 1) * copy[i] * i;
    free(copy);
    return sum;
}
