/* Printing with iostreams, and exceptions that are never thrown. */
#include "check.h"
#include <iostream>
#include <stdexcept>
#include <vector>

static double checked_log(double v) {
    if (v <= 0) throw std::domain_error("not positive");
    return std::log(v);
}

static double f(double *x, int n) {
    std::vector<double> logs(n);
    for (int i = 0; i < n; i++) logs[i] = checked_log(x[i]);
    std::cout << "first: " << logs[0] << std::endl;
    return logs[0] * logs[n - 1] + logs[4];
}
