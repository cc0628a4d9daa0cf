/* Bytes that hold a float at one time and a pointer at another. */
#include "check.h"

typedef struct { int is_reference; union { double number; const double *reference; }; } Cell;

static double f(double *x, int n) {
    Cell *cells = malloc(4 * sizeof *cells);
    double sum = 0;
    for (int i = 0; i < n; i++) {
        Cell *cell = &cells[i % 4];
        if ((cell->is_reference = i % 3 == 0)) cell->reference = x + i;
        else cell->number = x[i] * x[0];
        cell = &cells[i < 4 ? 0 : (i + 1) % 4];
        sum += sin(cell->is_reference ? *cell->reference : cell->number);
    }
    free(cells);
    return sum;
}
