/* Copies of arrays of structs with integers, floats and pointers in them. */
#include "check.h"

typedef struct { short kind; double mass; const double *source; } Particle;

static double f(double *x, int n) {
    Particle *a = malloc(n * sizeof *a), *b = malloc(n * sizeof *b);
    for (int i = 0; i < n; i++) a[i] = (Particle){i % 3, x[i] * x[i], x + (i * 5) % n};
    memcpy(b, a, n * sizeof *a);
    memmove(b + 1, b, (n - 1) * sizeof *b);
    memset(a, 0, n / 2 * sizeof *a);
    double sum = 0;
    for (int i = 0; i < n; i++) sum += b[i].kind * b[i].mass * *b[i].source + a[i].mass;
    free(a);
    free(b);
    return sum;
}
