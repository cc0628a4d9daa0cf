/* Structs that travel in registers, as integers and vectors. */
#define TOLERANCE 2e-3
#include "check.h"

typedef struct { float x, y; } Pair;
typedef struct { int count; float sum; } Tally;

__attribute__((noinline)) static Pair turn(Pair p) { return (Pair){p.x * p.y, p.x - p.y}; }

static Tally tally(Tally t, const double *x, int n) {
    if (!n) return t;
    Tally rest = tally((Tally){t.count + 1, 0.5f * t.sum * (float)x[0] + 1}, x + 1, n - 1);
    rest.sum += t.sum / 8;
    return rest;
}

static double f(double *x, int n) {
    Pair pairs[6];
    for (int i = 0; i < n / 2; i++) pairs[i] = turn((Pair){x[2 * i], x[2 * i + 1]});
    Pair held = pairs[n / 4];
    pairs[n / 4] = pairs[0];
    pairs[0] = held;
    Tally t = tally((Tally){0, 1}, x, n);
    return pairs[0].x * pairs[3].y + t.sum / t.count;
}
