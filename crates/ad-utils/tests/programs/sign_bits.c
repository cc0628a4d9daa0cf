/* Signs changed through the bits of a float. */
#include "check.h"

typedef unsigned long long Bits;
static Bits bits(double v) { union { double d; Bits b; } u = {.d = v}; return u.b; }
static double value(Bits b) { union { double d; Bits b; } u = {.b = b}; return u.d; }

static double f(double *x, int n) {
    const Bits sign = 1ull << 63;
    double sum = 0;
    for (int i = 1; i < n; i++) {
        Bits v = bits(x[i] - 0.9), w = bits(x[i - 1] - 1);
        sum += value(v ^ sign) * x[0] + value(v & ~sign) + 2 * value(v | sign);
        sum += value(v ^ (w & sign)) * i + value(v ^ (Bits)i << 63) + (v >> 63) * x[1];
    }
    return sum;
}
