/* The C library's functions. */
#include "check.h"

static double f(double *x, int n) {
    double a = x[0] / 2, b = x[1], c = x[2] + 1;
    return sin(a) + cos(b) + tan(a) + asin(a) + 2 * acos(a) + atan(b) + atan2(a, b) + sinh(a) +
           cosh(b) + tanh(c) + asinh(a) + acosh(c) + atanh(a) + exp(a) + exp2(b) + expm1(c) +
           log(a) + log2(b) + log10(c) + log1p(a) + sqrt(b) + cbrt(c) + pow(b, c) + hypot(a, c) +
           erf(a) + 3 * erfc(b) + lgamma(c) + tgamma(a) + tgamma(-a) + fmod(7 * c, b) +
           remainder(5 * c, b) + fdim(c, a) + fma(a, b, c) + ldexp(x[3], n / 4) + fabs(x[4] - 1) +
           copysign(x[5], x[6] - 1) + fmin(x[7], x[8]) + fmax(x[9], x[10]) + floor(x[11]) * x[11];
}
