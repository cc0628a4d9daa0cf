/* The C library's functions of a complex number, on both sides of the imaginary axis. */
#include "check.h"
#include <complex.h>

static double f(double *x, int n) {
    double complex z = x[0] + I * x[1], w = -x[2] - I * x[3];
    return creal(csqrt(z) * clog(w) + cpow(z, w) + csin(z) * ccos(w) + csinh(w) / ccosh(z) * csqrt(w));
}
