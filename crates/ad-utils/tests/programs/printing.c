/* Printing and assertions on active values. */
#include "check.h"
#include <assert.h>

static double f(double *x, int n) {
    char text[32];
    double product = 1;
    for (int i = 0; i < n; i++) {
        assert(x[i] > 0);
        product *= x[i];
        snprintf(text, sizeof text, "%.1f", product);
        if (strlen(text) > 20 || i == n - 1) printf("%s %g\n", text, product);
    }
    return product;
}
