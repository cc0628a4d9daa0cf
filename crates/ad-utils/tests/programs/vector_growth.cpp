/* std::vector, grown, copied, inserted into and erased from. */
#include "check.h"
#include <vector>

static double f(double *x, int n) {
    std::vector<double> v;
    for (int i = 0; i < n; i++) v.push_back(x[i] * x[(i + 1) % n]);
    std::vector<double> w = v;
    w.insert(w.begin() + 2, x[0]);
    w.erase(w.begin() + 5);
    w.resize(n + 3, x[1]);
    double sum = 0;
    for (size_t i = 0; i < w.size(); i++) sum += w.at(i) * sin(v[i % n]);
    return sum;
}
