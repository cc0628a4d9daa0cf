/* A matrix as a vector of vectors, returned by value. */
#include "check.h"
#include <vector>
using Matrix = std::vector<std::vector<double>>;

static Matrix square(const Matrix &a) {
    Matrix c(a.size(), std::vector<double>(a.size()));
    for (size_t i = 0; i < a.size(); i++)
        for (size_t j = 0; j < a.size(); j++)
            for (size_t k = 0; k < a.size(); k++) c[i][j] += a[i][k] * a[k][j] / 3;
    return c;
}

static double f(double *x, int n) {
    Matrix a;
    for (int i = 0; i < n / 4; i++) a.emplace_back(x + 3 * i, x + 3 * i + 3);
    a = square(square(a));
    return a[0][1] * a[2][0];
}
