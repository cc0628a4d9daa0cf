/* Functions with results behind pointers. */
#include "check.h"

void sincos(double, double *, double *);

static double f(double *x, int n) {
    double s, c, whole;
    int exponent, quotient;
    sincos(x[0], &s, &c);
    double fraction = frexp(x[1] * n, &exponent), rest = modf(x[2] * 3, &whole);
    return s * c + fraction * exponent + rest * rest * whole + remquo(9 * x[3], x[4], &quotient);
}
