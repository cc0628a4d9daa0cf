/* Two buffers that swap roles, one of them the input. */
#include "check.h"

static double f(double *x, int n) {
    double *spare = malloc(n * sizeof *spare), *now = x, *next = spare;
    for (int t = 0; t < 5; t++) {
        for (int i = 0; i < n; i++) next[i] = 0.5 * now[i] * now[(i + 1) % n] + 0.2;
        double *held = now;
        now = next;
        next = held;
    }
    double result = now[0] * now[7] + next[4];
    free(spare);
    return result;
}
