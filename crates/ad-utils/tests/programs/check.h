/* Checks a function's derivatives in both modes against finite differences.
 *
 * A program includes this and defines `double f(double *x, int n)`, which may overwrite x.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif
extern int enzyme_dup, enzyme_const, enzyme_out, enzyme_width, enzyme_primal_return;
void __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);
int check(double (*f)(double *, int), void (*gradient)(double *, double *, int),
          double (*tangent)(double *, double *, int), double tolerance);
#ifdef __cplusplus
}
#endif

#ifndef TOLERANCE
#define TOLERANCE 1e-6
#endif

static double f(double *x, int n);
static void gradient(double *x, double *dx, int n) { __enzyme_autodiff((void *)f, x, dx, n); }
static double tangent(double *x, double *dx, int n) { return __enzyme_fwddiff((void *)f, x, dx, n); }
int main(void) { return check(f, gradient, tangent, TOLERANCE); }
