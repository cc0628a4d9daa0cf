/* A small vector that is read many times for each time it is overwritten. */
#include "check.h"

static double f(double *x, int n) {
    double *state = calloc(n, sizeof *state), *next = malloc(n * sizeof *next), loss = 0;
    for (int t = 0; t < n / 2; t++) {
        for (int r = 0; r < n; r++) {
            double z = x[r];
            for (int c = 0; c < n; c++) z += 0.2 * x[(r * c + 1) % n] * state[c];
            next[r] = z;
        }
        for (int r = 0; r < n; r++) loss += state[r] = sin(next[r]);
    }
    free(state);
    free(next);
    return loss;
}
