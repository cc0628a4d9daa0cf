/* Active values that pass through globals without any annotation. */
#include "check.h"

double scale;
static struct { int uses; double history[4]; } state;

__attribute__((noinline)) static double scaled(double v) {
    state.history[state.uses++ % 4] = v * scale;
    return state.history[0];
}

static double f(double *x, int n) {
    double sum = 0;
    state.uses = 0;
    for (int i = 0; i + 1 < n; i++) {
        scale = x[i];
        sum += scaled(x[i + 1]) * sum + x[i];
        sum = sin(sum);
    }
    return sum;
}
