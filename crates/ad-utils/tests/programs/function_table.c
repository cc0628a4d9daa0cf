/* Indirect calls through a table and through a callback. */
#include "check.h"

static double square(double v) { return v * v; }
static double wave(double v) { return sin(3 * v); }
double (*table[])(double) = {square, wave, exp};

static double integrate(double (*g)(double), double from, double to) {
    double sum = 0, h = (to - from) / 8;
    for (int i = 0; i < 8; i++) sum += h * g(from + (i + 0.5) * h);
    return sum;
}

static double f(double *x, int n) {
    double sum = 0;
    for (int i = 1; i < n; i++) sum += integrate(table[i % 3], x[i - 1], x[i]);
    return sum;
}
