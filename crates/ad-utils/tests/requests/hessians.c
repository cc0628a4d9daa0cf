/* Each mode applied to each, on loops, heap memory and recursion. */
#include "expect.h"

static double power(double x, int n) { return n ? x * power(x, n - 1) : 1; }

/* x0⁴ x1² + sin x2, the long way round. */
static double f(double *x, int n) {
    double *copy = malloc(n * sizeof *copy);
    for (int i = 0; i < n; i++) copy[i] = x[i];
    for (int i = 1; i < n - 1; i++) copy[i] *= power(copy[i - 1], n - 1);
    for (int i = 1; i < n; i *= 3) copy[i] *= copy[i];
    double y = copy[1] + sin(copy[2]);
    free(copy);
    return y;
}

static double by_reverse(double *x, int n) {
    double dx[3] = {0};
    __enzyme_autodiff(f, x, dx, n);
    return dx[0] + dx[2];
}

static double by_forward(double *x, int n) {
    double dx[3] = {1, 0, 1};
    return __enzyme_fwddiff(f, x, dx, n);
}

static double third(double x) { return power(x, 5); }
static double third1(double x) { return __enzyme_autodiff(third, x); }
static double third2(double x) { return __enzyme_autodiff(third1, x); }

int main(void) {
    double x[3] = {2, 3, 0.5}, row[3] = {12 * 4 * 9, 8 * 8 * 3, -sin(0.5)};
    double of_reverse[3] = {0}, of_forward[3] = {0};
    __enzyme_autodiff(by_reverse, x, of_reverse, 3);
    __enzyme_autodiff(by_forward, x, of_forward, 3);
    for (int i = 0; i < 3; i++) {
        double unit[3] = {i == 0, i == 1, i == 2};
        EXPECT(__enzyme_fwddiff(by_reverse, x, unit, 3), row[i]);
        EXPECT(__enzyme_fwddiff(by_forward, x, unit, 3), row[i]);
        EXPECT(of_reverse[i], row[i]);
        EXPECT(of_forward[i], row[i]);
    }
    EXPECT(__enzyme_autodiff(third2, 2.0), 240);
}
