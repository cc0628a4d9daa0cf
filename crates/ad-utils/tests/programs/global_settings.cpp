// A global table of named values, and text that nobody reads back.
#include "check.h"
#include <string>
#include <unordered_map>

static std::unordered_map<std::string, double> settings{{"k", 1}, {"m", 2}};

static double f(double *x, int n) {
    settings["k"] = x[0] * x[1];
    settings["c"] = x[2];
    if (n < 0) puts(std::to_string(x[3]).c_str());
    return settings.at("k") * settings["m"] / settings["c"];
}
