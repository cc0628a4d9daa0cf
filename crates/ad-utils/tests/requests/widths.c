/* Several derivatives at once, and batches. */
#include "expect.h"

Three __enzyme_batch(void *, ...);

static double chain(double *x, int n) {
    double *copy = malloc(n * sizeof *copy), y = 1;
    __builtin_memcpy(copy, x, n * sizeof *x);
    for (int i = 0; i < n; i++) y = y > 100 ? y : y * copy[i];
    free(copy);
    return y;
}

static void squares(double *out, double *x, int n) { while (n--) out[n] = x[n] * x[0]; }
static double line(double x, double slope, const double *offset) { return x * slope + *offset; }

int main(void) {
    double x[3] = {2, 3, 4}, unit[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    Three t = __enzyme_fwddiff3(chain, enzyme_width, 3, x, unit[0], unit[1], unit[2], 3);
    EXPECT(t.a * 10000 + t.b * 100 + t.c, 120806);
    EXPECT(__enzyme_fwddiff3(chain, enzyme_width, 3, enzyme_dupv, sizeof *unit, x, unit, 3).c, 6);

    double out[3], rows[2][3] = {{0}};
    __enzyme_autodiff(squares, enzyme_width, 2, out, unit[0], unit[2], x, rows[0], rows[1], 3);
    EXPECT(rows[0][0] * 100 + rows[1][0] * 10 + rows[1][2], 442);

    t = __enzyme_batch(line, enzyme_width, 3, enzyme_vector, 1.0, 2.0, 3.0, enzyme_scalar, 10.0, enzyme_buffer, sizeof *x, x);
    EXPECT(t.a * 10000 + t.b * 100 + t.c, 122334);
}
