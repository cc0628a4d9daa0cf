/* A tape of many chunks. */
#include "check.h"

static double f(double *x, int n) {
    double position = x[0], velocity = x[1];
    for (double t = 0; t < 3; t += 1.0 / 2048) {
        velocity -= (x[2] * position * position * position + x[n - 1] * velocity) / 2048;
        position += velocity / 2048;
    }
    return position;
}
