/* Integers that lie beside floats, or are made from them, and never become floats again. */
#include "check.h"
#include <stdint.h>

typedef struct { double weight; int bins[6]; double values[6]; long ticks; } Table;

__attribute__((noinline)) static void shift(Table *to, const Table *from, int n) {
    for (int i = 0; i < n; i++) to->bins[i] = from->bins[i], to->values[i] = from->values[i] * from->weight;
}

__attribute__((noinline)) static void copy_words(uint64_t *to, const uint64_t *from, int n) {
    for (int i = 0; i < n; i++) to[i] = from[i];
}

static double f(double *x, int n) {
    Table a = {x[0]}, b;
    char label[32];
    for (int i = 0; i < n / 2; i++) a.bins[i] = (int)(3 * x[i]), a.values[i] = x[i + 6];
    a.ticks = (long)(1e9 * x[1]);
    shift(&b, &a, n / 2);
    snprintf(label, sizeof label, "%g %ld", b.values[0], a.ticks);
    union { uint64_t bits; double value; } power = {(uint64_t)((int)(2 * x[2]) + 1023) << 52};
    double words[12], sum = label[0] ? power.value * x[2] : 0;
    copy_words((uint64_t *)words, (const uint64_t *)x, n);
    for (int i = 0; i < n / 2; i++) sum += b.values[i] * words[b.bins[i]];
    return sum;
}
