/* Lanes that nobody reads, which hold poison or infinities. */
#include "check.h"

typedef double Two __attribute__((vector_size(16), aligned(8)));

static double f(double *x, int n) {
    double sum = 0;
    for (int i = 0; i < n; i += 2) {
        Two v = *(Two *)(x + i), w = v * v;
        Two product = w * __builtin_shufflevector(w, w, 1, -1);
        Two quotient = v / (Two){x[0], n - 12};
        sum += product[0] + quotient[n - 12];
    }
    return sum;
}
