/* Tangents of a run that is over, with none of its effects. */
#include "expect.h"

static int runs;

static double power(const double *x, int n) { return n ? *x * power(x, n - 1) : 1; }

static double consume(double *x, int n) {
    double *copy = malloc(n * sizeof *copy), sum = 0;
    runs++;
    for (int i = 0; i < n; i++) copy[i] = power(x + i, n), x[i] = 0;
    for (int i = 0; i < n; i++) sum += i * copy[i];
    free(copy);
    return sum;
}

int main(void) {
    double x[3] = {1, 2, 3}, dx[3] = {0, 1, 0};
    Taped run = __enzyme_augmentfwd(consume, x, dx, 3);
    EXPECT(run.value, 62);
    x[0] = 7;
    EXPECT(__enzyme_fwdsplit(consume, enzyme_nofree, x, dx, 3, run.tape), 12);
    dx[2] = 1;
    EXPECT(__enzyme_fwdsplit(consume, x, dx, 3, run.tape), 54);
    EXPECT(x[0] + runs, 8);
}
