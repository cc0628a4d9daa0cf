/* Constant memory that active values pass through, in each mode and on two threads. */
#include "expect.h"
#include <pthread.h>

static double cube(double x, double *work, const double *again, int i) {
    work[i] = x * x;
    return again[i] * x;
}
static double slope(double x, double *work) {
    return __enzyme_autodiff(cube, x, enzyme_const, work, enzyme_const, work, 1);
}

static double own[2][600];
static double in_row(double x, long row) {
    for (int i = 0; i < 600; i++) own[row][i] = i ? own[row][i - 1] + x * x : 0;
    return own[row][599];
}
static void *repeat(void *row) {
    for (int round = 0; round < 50; round++) EXPECT(__enzyme_autodiff(in_row, 2.0, (long)row), 4 * 599);
    return 0;
}

int main(void) {
    double work[2];
    EXPECT(slope(2, work), 12);
    EXPECT(__enzyme_fwddiff(slope, 2.0, 1.0, enzyme_const, work), 12);
    EXPECT(__enzyme_autodiff(slope, 3.0, enzyme_const, work), 18);
    EXPECT(__enzyme_fwddiff2(cube, enzyme_width, 2, 2.0, 1.0, 3.0, enzyme_const, work, enzyme_const, work, 0).b, 36);

    void *tape = __enzyme_augmentfwd(cube, 2.0, enzyme_const, work, enzyme_const, work, 0).tape;
    EXPECT(__enzyme_reverse(cube, enzyme_nofree, 2.0, enzyme_const, work, enzyme_const, work, 0, 1.0, tape), 12);
    EXPECT(__enzyme_reverse(cube, 2.0, enzyme_const, work, enzyme_const, work, 0, 2.0, tape), 24);

    pthread_t other;
    pthread_create(&other, 0, repeat, (void *)1);
    repeat(0);
    pthread_join(other, 0);
}
