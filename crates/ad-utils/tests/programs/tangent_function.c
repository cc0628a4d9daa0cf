/* The functions that clang turns into intrinsics when errno does not matter. */
#include "check.h"

static double f(double *x, int n) {
    return __builtin_elementwise_tan(x[0] / 2) * __builtin_elementwise_atan2(x[1], x[2]) +
           __builtin_elementwise_sinh(x[3]) + __builtin_elementwise_acos(x[4] / 2) +
           __builtin_powi(x[5], n / 4) + __builtin_elementwise_exp10(x[6]);
}
