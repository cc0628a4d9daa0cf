/* Globals that are reached through pointers in other globals, and buffers that swap roles. */
#include "check.h"

double first[2], second[2];
double *const rows[2] = {first, second};
static double even[12], odd[12], *now = even, *next = odd, *view;

__attribute__((constructor)) static void set_up(void) { view = second; }

static double f(double *x, int n) {
    first[0] = x[0], first[1] = x[1], second[0] = x[2], second[1] = x[3];
    memcpy(now, x, n * sizeof *x);
    for (int step = 0; step < 3; step++) {
        for (int i = 0; i < n; i++) next[i] = sin(now[i] * now[(i + 1) % n]);
        double *held = now;
        now = next, next = held;
    }
    return rows[n % 2][0] * rows[1][n % 11] + view[0] * now[0] + next[5];
}
