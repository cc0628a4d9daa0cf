/* Bounds on rounding error. */
#include "expect.h"

double __enzyme_error_estimate(void *, ...);

static double difference(double a, double b) { return a - b; }
static double square(double x) { return x * x; }

int main(void) {
    EXPECT(__enzyme_error_estimate(square, 3.0, 1e-6), 2e-6);
    EXPECT(__enzyme_error_estimate(difference, 1001.0, 1e-9, 1000.0, 1e-9), 2001e-9);
    EXPECT(__enzyme_error_estimate(square, 3.0, 0.0), nextafter(9, 10) - 9);
}
