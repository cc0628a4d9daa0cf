/* Heap blocks that globals keep between calls: one that grows, and one with two names. */
#include "check.h"

static double *work, *whole, *half;
static int room;
static _Thread_local double own[2];

__attribute__((constructor)) static void set_up(void) {
    whole = calloc(2000, sizeof *whole);
    half = whole + 1000;
}

static double f(double *x, int n) {
    if (room < 9 * n) work = realloc(work, (room += n) * sizeof *work);
    for (int i = 0; i < 2000; i++) whole[i] = x[i % n] * x[0];
    /* These overlap, and cross several pages. */
    memmove(whole + 3, whole, 1500 * sizeof *whole);
    memset(half + 5, 0, 2 * sizeof *half);
    memcpy(work, half, n * sizeof *work);
    own[n % 2] = x[3] * x[4];
    double sum = own[0];
    for (int i = 0; i < n; i++) sum += work[i] * half[50 * i];
    return sum;
}
