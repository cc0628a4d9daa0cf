/* Sorting, transforming and accumulating with lambdas. */
#include "check.h"
#include <algorithm>
#include <array>
#include <numeric>

static double f(double *x, int n) {
    std::array<double, 12> a;
    std::transform(x, x + n, a.begin(), [&](double v) { return v * x[0]; });
    std::sort(a.begin(), a.begin() + n);
    std::reverse(x, x + n);
    std::partial_sum(a.begin(), a.end(), a.begin());
    return std::inner_product(a.begin(), a.end(), x, *std::max_element(x, x + n));
}
