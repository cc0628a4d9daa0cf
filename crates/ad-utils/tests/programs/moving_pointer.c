/* A loop-carried pointer that moves between allocations, both overwritten later. */
#include "check.h"

static double f(double *x, int n) {
    double *input = malloc(n * sizeof *input), *hidden = calloc(3 * n, sizeof *hidden), loss = 0;
    for (int t = 0; t < 4; t++) {
        for (int i = 0; i < n; i++) input[i] = x[i] * (t + 1);
        const double *from = input;
        for (int layer = 0; layer < n / 4; layer++) {
            double *to = hidden + layer * n;
            for (int i = 0; i < n; i++) to[i] = tanh(0.5 * from[i] * from[(i + 1) % n] + to[i]);
            from = to;
        }
        for (int i = 0; i < n; i++) loss += from[i] * from[i];
    }
    free(input);
    free(hidden);
    return loss;
}
