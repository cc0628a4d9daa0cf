/* Nested branches, a switch and early returns. */
#include "check.h"

static double piece(double v, int k) {
    switch (k % 5) {
    case 0: return v * v;
    case 1: v = sin(v); /* falls through */
    case 2: return v > 0.8 ? exp(v) : 3 * v;
    case 3: if (v < 0.5) return -v; break;
    }
    return 1 / v;
}

static double f(double *x, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += piece(x[i], i) * piece(x[n - 1 - i], i + 2);
    return sum;
}
