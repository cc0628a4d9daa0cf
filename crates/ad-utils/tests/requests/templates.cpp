/* Requests through a template, and on a caller's containers. */
#include "expect.h"
#include <vector>

template <typename Result, typename... Args> Result __enzyme_autodiff_any(void *, Args...);

template <typename F, typename... Args> static double slope(F *function, Args... args) {
    return __enzyme_autodiff_any<double>((void *)function, args...);
}

static double cube(double x) { return x * x * x; }

static double norm(const std::vector<double> &v) {
    double sum = 0;
    for (double item : v) sum += item * item;
    return sum;
}

static void append_squares(std::vector<double> &out, const std::vector<double> &v) {
    for (double item : v) out.push_back(item * item);
}

int main() {
    EXPECT(slope(cube, 2.0), 12);
    std::vector<double> v = {1, 2, 3}, dv(3), out, d_out;
    __enzyme_autodiff((void *)norm, &v, &dv);
    EXPECT(dv[2], 6);
    __enzyme_fwddiff((void *)append_squares, &out, &d_out, &v, &dv);
    EXPECT(d_out.at(2), 36);
}
