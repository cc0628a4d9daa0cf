/* posix_memalign and aligned_alloc, inside a loop. */
#include "check.h"

static double f(double *x, int n) {
    double sum = 0;
    for (int round = 1; round < n / 3; round++) {
        double *a, *b = aligned_alloc(32, n * sizeof *b);
        if (posix_memalign((void **)&a, 64, n * sizeof *a)) abort();
        for (int i = 0; i < n; i++) a[i] = x[i] * round, b[i] = cos(a[i]);
        for (int i = 0; i < n; i++) sum += a[i] * b[n - 1 - i];
        free(a);
        free(b);
    }
    return sum;
}
