/* Stencils whose input is apart from their output, overlaps it, or is the caller's own state. */
#include "check.h"

static void smooth(double *out, const double *in, int n) {
    for (int i = 2; i < n - 1; i++) out[i] = sin(in[i - 2] * in[i + 1]) + in[i] / 2;
}

static double f(double *x, int n) {
    double *a = calloc(2 * n, sizeof *a), *b = a + n, *rate = malloc(n * sizeof *rate), sum = 0;
    int side = n / 3;
    for (int step = 0; step < n / 4; step++) {
        for (int row = 0; row < n / side; row++)
            for (int at = row * side + 1; at < row * side + side - 1; at++)
                rate[at] = x[at - 1] * x[at] * x[at + 1] * (x[at - 1] + x[at + 1]);
        for (int row = 0; row < n / side; row++)
            for (int at = row * side + 1; at < row * side + side - 1; at++) x[at] -= rate[at] / 9;
    }
    memcpy(a, x, n * sizeof *x);
    for (int step = 0; step < n / 2; step++) {
        smooth(step % 3 ? b : a + step / 3, a, n - 1 - step % 2 * 7);
        double *held = a;
        a = b, b = held;
    }
    for (int i = n - 2; i > 1; i -= 2) sum += a[i] * a[i - 2] + b[i + 1] * b[i - 1] * b[i];
    free(a), free(rate);
    return sum;
}
