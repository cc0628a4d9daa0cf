// Strings beside floats in a vector that grows and is sorted.
#include "check.h"
#include <algorithm>
#include <string>
#include <vector>

struct Body { std::string name; double mass; };

static double f(double *x, int n) {
    std::vector<Body> bodies;
    for (int i = 0; i < n; i++) bodies.push_back({std::string(2 * i, 'a'), x[i] * x[0]});
    std::sort(bodies.begin(), bodies.end(), [](auto &a, auto &b) { return a.mass < b.mass; });
    return bodies[0].mass * bodies[3].mass + bodies.back().name.size() * bodies.back().mass;
}
