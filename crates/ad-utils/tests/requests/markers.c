/* Markers, results in registers and in memory, and structs as arguments. */
#include "expect.h"

typedef struct { float a, b; } Floats;
Floats __enzyme_autodiff_floats(void *, ...);

static double product(double a, double b, double c) { return a * b * c; }
static float ratio(float a, float b) { return a / b; }
static void scale(double *out, const double *in, int by) { *out = *in * *in * by; }
static double volume(Three v) { return v.a * v.b * v.c; }
static double area(Two v, double by) { return v.a * v.b * by; }
static Three powers(double x) { return (Three){x, x * x, x * x * x}; }

int main(void) {
    EXPECT(__enzyme_autodiff(product, 2.0, 3.0, 4.0), 12);
    EXPECT(__enzyme_autodiff3(product, 2.0, 3.0, 4.0).c, 6);
    EXPECT(__enzyme_autodiff2(product, enzyme_const, 2.0, enzyme_out, 3.0, 4.0).b, 6);
    Two both = __enzyme_autodiff2(product, enzyme_primal_return, 2.0, enzyme_const, 3.0, enzyme_const, 4.0);
    EXPECT(both.a * 100 + both.b, 2412);
    EXPECT(__enzyme_autodiff_floats(ratio, 3.0f, 2.0f).b, -0.75);
    both = __enzyme_fwddiff2(product, enzyme_primal_return, 2.0, 1.0, 3.0, 0.5, enzyme_const, 4.0);
    EXPECT(both.a * 100 + both.b, 2416);

    double in = 3, d_in = 1, out, d_out = 0.5;
    __enzyme_autodiff(scale, enzyme_dupnoneed, &out, &d_out, enzyme_dup, &in, &d_in, 2);
    EXPECT(d_in, 7);
    EXPECT(d_out, 0);

    Three v = {2, 3, 4}, dv = {1, 0, 1};
    EXPECT(__enzyme_fwddiff(volume, v, dv), 18);
    EXPECT(__enzyme_autodiff3(volume, enzyme_out, v).b, 8);
    __enzyme_autodiff(volume, enzyme_dup, &v, &dv);
    EXPECT(dv.c, 7);
    EXPECT(__enzyme_fwddiff(area, enzyme_dup, (Two){2, 3}, (Two){0, 1}, enzyme_const, 5.0), 10);
    EXPECT(__enzyme_fwddiff3(powers, 2.0, 1.0).c, 12);

    double (*variable)(double, double, double) = product;
    EXPECT(__enzyme_autodiff(variable, 2.0, 3.0, 4.0), 12);
}
