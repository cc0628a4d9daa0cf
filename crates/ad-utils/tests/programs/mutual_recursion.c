/* Two functions that call each other, with arrays on their stacks. */
#include "check.h"

static double odd(const double *x, int n);

static double even(const double *x, int n) {
    if (n == 1) return x[0];
    double next[12];
    for (int i = 0; i + 1 < n; i++) next[i] = sin(x[i] + x[i + 1]);
    return odd(next, n - 1) * next[0];
}

static double odd(const double *x, int n) { return n == 1 ? x[0] : even(x + 1, n - 1) + x[0] * x[1]; }
static double f(double *x, int n) { return even(x, n); }
