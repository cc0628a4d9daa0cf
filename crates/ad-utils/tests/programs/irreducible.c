/* A cycle with two ways in. */
#include "check.h"

static double f(double *x, int n) {
    double a = x[0], b = x[1];
    int i = 2;
    if (x[2] > 0.9) goto second;
first:
    a = sin(a * x[i]) + b;
    if (++i == n) return a * b;
second:
    b = cos(b + x[i]) * a;
    if (++i < n) goto first;
    return a + b;
}
