/* A pointer that leads to constant memory in some iterations only. */
#include "check.h"

static const double defaults[3] = {0.5, 1.5, 2.5};
double settings[3] = {3, 2, 1};

static double f(double *x, int n) {
    double sum = 0, copy[3];
    for (int i = 0; i + 3 < n; i++) {
        const double *from = i % 3 == 0 ? defaults : x[i] > 1 ? settings : x + i;
        memcpy(copy, from, sizeof copy);
        sum += from[0] * from[i % 2 + 1] * x[i] + copy[i % 3] * x[0];
    }
    return sum;
}
