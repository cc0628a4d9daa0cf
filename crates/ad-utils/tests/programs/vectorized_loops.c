/* Loops that clang vectorizes, with reductions. */
#include "check.h"

static double f(double *x, int n) {
#pragma clang fp reassociate(on)
    int count = 7 * n;
    double *a = malloc(count * sizeof *a), sum = 0;
    for (int i = 0; i < count; i++) a[i] = x[i % n];
    for (int i = 0; i < count; i++) a[i] = a[i] > 1 ? a[i] * a[i] : i * a[i];
    for (int i = 0; i < count; i++) sum += a[i] * a[count - 1 - i];
    free(a);
    return sum / 1000;
}
