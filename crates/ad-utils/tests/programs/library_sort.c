/* `qsort` on floats and on structs, and the relatives of `memcpy`. */
#include "check.h"
#include <strings.h>

typedef struct { int place; double value; } Entry;

static int by_size(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}
static int by_value(const void *a, const void *b) {
    return by_size(&((const Entry *)b)->value, &((const Entry *)a)->value);
}

static double f(double *x, int n) {
    Entry entries[12];
    double sorted[12], sum = 0;
    for (int i = 0; i < n; i++) entries[i] = (Entry){i, sin(3 * x[i])};
    bcopy(x, sorted, n * sizeof *x);
    qsort(sorted, n, sizeof *sorted, by_size);
    qsort(entries, n, sizeof *entries, by_value);
    for (int i = 0; i < n; i++) sum += i * sorted[i] * entries[i].value + entries[i].place * x[i];
    return sum;
}
