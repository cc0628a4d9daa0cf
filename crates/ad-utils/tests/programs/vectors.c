/* Vector types, with shuffles and a varying lane. */
#include "check.h"

typedef double Four __attribute__((vector_size(32), aligned(8)));

static double f(double *x, int n) {
    Four sum = {1, 2, 3, 4};
    for (int i = 0; i < n; i += 4) {
        Four v = *(Four *)(x + i);
        sum = __builtin_shufflevector(sum, v, 5, 0, 0, 7) * v + __builtin_elementwise_sqrt(v);
        sum[i / 4] *= v[3 - i / 4];
    }
    return sum[0] * sum[1] + sum[2] / sum[3];
}
