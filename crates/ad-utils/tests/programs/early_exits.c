/* Loops left by break, continue and a jump out of two at once. */
#include "check.h"

static double f(double *x, int n) {
    double sum = 0.1;
    for (int pass = 0; pass < 5; pass++)
        for (int i = 0; i < n; i++) {
            if (x[i] < 0.5) continue;
            sum += x[i] * sin(sum);
            if (i > 3 + pass && x[i] > 1.3) break;
            x[i] *= 1.1;
            if (pass == 3 && x[i] > 1.6) goto done;
        }
done:
    return sum * x[2];
}
