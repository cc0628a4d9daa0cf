/* A cache that the same call fills has derivatives. */
#include "check.h"

static struct { double key, value; } cache[4];
static int used;

__attribute__((noinline)) static double cached_exp(double v) {
    for (int i = 0; i < used; i++)
        if (cache[i].key == v) return cache[i].value;
    cache[used].key = v;
    return cache[used++].value = exp(v);
}

static double f(double *x, int n) {
    double sum = used = 0;
    for (int i = 0; i < n; i++) sum += cached_exp(x[i % 3]) * x[i];
    return sum;
}
