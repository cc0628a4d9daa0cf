/* realloc, from nothing and in a loop. */
#include "check.h"

static double f(double *x, int n) {
    double *items = NULL, sum = 0;
    int count = 0, capacity = 0;
    for (int i = 0; i < 3 * n; i++) {
        if (count == capacity) items = realloc(items, (capacity = 2 * capacity + 1) * sizeof *items);
        items[count] = count ? sin(items[count / 2]) * x[i % n] : x[0];
        count++;
    }
    for (int i = 0; i < count; i++) sum += items[i] * items[i];
    free(items);
    return sum;
}
