/* Stack arrays whose size varies from one iteration to the next. */
#include "check.h"

static double f(double *x, int n) {
    double sum = 0;
    for (int size = 2; size <= n; size += 3) {
        double window[size];
        for (int i = 0; i < size; i++) window[i] = x[i] * x[size - 1 - i];
        for (int i = 1; i < size; i++) sum += window[i] * sin(window[i - 1]);
    }
    return sum;
}
