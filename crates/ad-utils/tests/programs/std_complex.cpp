/* std::complex, in a Fourier sum. */
#include "check.h"
#include <complex>

static double f(double *x, int n) {
    std::complex<double> sum = 0;
    for (int i = 0; i < n; i++) sum += std::polar(x[i], i * x[0]) / std::complex<double>(1, x[1]);
    return std::abs(sum) + std::norm(sum * sum) / 100;
}
