/* shared_ptr, optional and pair. */
#include "check.h"
#include <memory>
#include <optional>

static std::optional<std::pair<double, int>> root(double v, int id) {
    if (v < 0.7) return std::nullopt;
    return std::pair(sqrt(v), id);
}

static double f(double *x, int n) {
    auto total = std::make_shared<double>(x[0]);
    for (int i = 0; i < n; i++)
        if (auto found = root(x[i], i)) {
            std::shared_ptr<double> alias = total;
            *alias = sin(*alias) + found->first * found->second;
        }
    return *total;
}
