/* Rounding by a large constant, a pointer that follows its block, and a record of the best. */
#include "check.h"

static double best = 1e300, waves[12];

static double f(double *x, int n) {
    double *stack = malloc(2 * sizeof *stack), *top = stack, sum = 0;
    for (int i = 0, room = 2; i < n; i++) {
        if (top - stack == room) {
            double *larger = realloc(stack, (room *= 2) * sizeof *stack);
            top += larger - stack;
            stack = larger;
        }
        waves[i] = sin(3 * x[i] - ((3 * x[i] + 0x1.8p52) - 0x1.8p52));
        *top++ = waves[i / 2] * x[i];
    }
    while (top > stack) sum = sum / 2 + *--top;
    free(stack);
    if (sum < best) best = sum;
    return sum;
}
