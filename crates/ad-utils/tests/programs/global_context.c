/* A global context that points at the argument, reached by two routes. */
#include "check.h"

typedef struct { int count; double *values; double scale; } Context;
static Context *writer, *reader;

__attribute__((constructor)) static void set_up(void) { writer = reader = malloc(sizeof *writer); }

__attribute__((noinline)) static double total(void) {
    double sum = 0;
    for (int i = 0; i < reader->count; i++) sum += reader->values[i] * reader->scale;
    return sum;
}

static double f(double *x, int n) {
    *writer = (Context){n, x, x[0] * x[1]};
    return total();
}
