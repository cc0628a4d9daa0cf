/* Tapes that outlive their inputs, are used twice, and live in the caller's buffer. */
#include "expect.h"

long __enzyme_augmentsize(void *, ...);
double __enzyme_augmentfwd_in_buffer(void *, ...);

static double cubes(double *x, int n, double by) {
    double *squares = malloc(n * sizeof *squares), pair[2] = {0, by};
    for (int i = 0; i < n; i++) squares[i] = x[i] * x[i];
    for (int i = 0; i < n; i++) pair[i / n] += squares[i] * x[i];
    free(squares);
    return pair[0] * pair[1];
}

int main(void) {
    double x[3] = {1, 2, 3}, dx[3] = {0};
    Taped first = __enzyme_augmentfwd(cubes, x, dx, 3, 2.0);
    EXPECT(first.value, 72);
    x[2] = 100;
    EXPECT(__enzyme_reverse(cubes, enzyme_nofree, x, dx, 3, 2.0, 1.0, first.tape), 36);
    EXPECT(__enzyme_reverse(cubes, x, dx, 3, 2.0, 0.5, first.tape), 18);
    EXPECT(dx[2], 1.5 * 54);

    long bytes = __enzyme_augmentsize(cubes, enzyme_dup, enzyme_const, enzyme_out);
    void *buffer = malloc(bytes);
    EXPECT(__enzyme_augmentfwd_in_buffer(cubes, enzyme_allocated, bytes, enzyme_tape, buffer, x, dx, 2, 1.0), 9);
    EXPECT(__enzyme_reverse(cubes, enzyme_allocated, bytes, enzyme_tape, buffer, x, dx, 2, 1.0, 1.0), 9);
    free(buffer);
}
