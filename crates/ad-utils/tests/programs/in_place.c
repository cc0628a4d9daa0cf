/* Inputs that are overwritten, ahead of the loop and behind it. */
#include "check.h"

static double f(double *x, int n) {
    for (int i = 1; i < n; i++) x[i] *= sin(x[i - 1]);
    for (int i = 0; i + 1 < n; i++) x[i] = x[i] * x[i + 1] + 0.5;
    for (int i = n - 1; i > 0; i--) x[i] = x[i - 1] * x[i - 1];
    return x[n - 1] + x[3] * x[5];
}
