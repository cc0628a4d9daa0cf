/* Ties, zeros, and zeros times infinities. */
#include "expect.h"

static double larger(double a, double b) { return fmax(a, b); }
static double smaller(double a, double b) { return fmin(a, b); }
static double size(double x) { return fabs(x); }
static double root(double x) { return sqrt(x); }
static double weighted(double x, double weight) { return weight * log(x); }

int main(void) {
    EXPECT(__enzyme_autodiff2(larger, 1.0, 1.0).a, 1);
    EXPECT(__enzyme_autodiff2(smaller, 1.0, 1.0).b, 1);
    EXPECT(__enzyme_autodiff(size, 0.0), 1);
    EXPECT(__enzyme_autodiff(root, 0.0), 0);
    EXPECT(!!isnan(__enzyme_autodiff(weighted, 0.0, enzyme_const, 0.0)), 1);
    EXPECT(__enzyme_autodiff(weighted, enzyme_strong_zero, 0.0, enzyme_const, 0.0), 0);
    EXPECT(__enzyme_fwddiff(weighted, enzyme_strong_zero, 0.0, 0.0, enzyme_const, 1.0), 0);
}
