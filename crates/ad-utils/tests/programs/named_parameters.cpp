/* Strings beside active values, in one object. */
#include "check.h"
#include <string>

struct Parameter { std::string name; double value; };

static double f(double *x, int n) {
    Parameter parameters[3];
    for (int i = 0; i < n; i++) {
        parameters[i % 3].name += "a rather long part";
        parameters[i % 3].value = i < 3 ? x[i] : parameters[i % 3].value * x[i];
    }
    return parameters[n / 6].value * parameters[1].name.size() + parameters[0].value;
}
