/* Compares a function's gradient and tangents with each other and with finite differences.
 * The differentiator never sees this file. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 12 };
typedef double Function(double *, int);

/* Both are on the heap, so that valgrind knows where they end. */
static double *x, *dx;

static void reset(int round) {
    for (int i = 0; i < N; i++) {
        x[i] = 0.9 + 0.6 * sin(1.7 * i + 0.3 + round);
        dx[i] = 0;
    }
}

static double difference(Function *f, int round, int i, double step) {
    reset(round);
    x[i] += step;
    double above = f(x, N);
    reset(round);
    x[i] -= step;
    return (above - f(x, N)) / (2 * step);
}

/* Gives 0 if all is right, 1 if a derivative is wrong, and 2 if all of them are zero. */
int check(Function *f, void (*gradient)(double *, double *, int),
          double (*tangent)(double *, double *, int), double tolerance) {
    /* A loose tolerance means single precision, which needs longer steps. */
    double step = tolerance > 1e-4 ? 4e-3 : 1e-5, total = 0;
    int wrong = 0;
    x = malloc(N * sizeof *x), dx = malloc(N * sizeof *dx);
    /* The second round finds whatever the first left behind. */
    for (int round = 0; round < 2; round++) {
        double reverse[N], primal[N];
        reset(round);
        f(x, N);
        memcpy(primal, x, sizeof primal);
        reset(round);
        gradient(x, dx, N);
        memcpy(reverse, dx, sizeof reverse);
        for (int i = 0; i < N; i++)
            if (!(fabs(x[i] - primal[i]) <= tolerance * (1 + fabs(primal[i]))))
                wrong = printf("x[%d] ends as %g, not %g\n", i, x[i], primal[i]);
        for (int i = 0; i < N; i++) {
            reset(round);
            dx[i] = 1;
            double forward = tangent(x, dx, N), limit = tolerance * (1 + fabs(forward));
            double expected = difference(f, round, i, step);
            /* A kink or a jump may lie within one step. */
            for (double h = step / 8; h > step / 600 && !(fabs(forward - expected) <= limit); h /= 8)
                expected = difference(f, round, i, h);
            if (!(fabs(forward - expected) <= limit && fabs(forward - reverse[i]) <= limit / 100))
                wrong = printf("x[%d]: forward %.10g, reverse %.10g, differences %.10g\n", i, forward,
                               reverse[i], expected);
            total += fabs(expected);
        }
    }
    free(x), free(dx);
    return wrong ? 1 : total == 0 ? 2 : 0;
}

/* The tested program's `main`, at each optimisation level that it was compiled at. */
__attribute__((weak)) extern int main0(int, char **), main1(int, char **), main2(int, char **),
    main3(int, char **);

int main(int count, char **words) {
    int (*mains[])(int, char **) = {main0, main1, main2, main3};
    for (int level = 0; level < 4; level++)
        if (mains[level] && mains[level](count, words)) return printf("at -O%d\n", level), 1;
    return 0;
}
