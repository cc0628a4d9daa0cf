/* Recursion that overwrites its input, with memcpy. */
#include "check.h"

static void sort(double *x, int n) {
    if (n < 2) return;
    int half = n / 2, a = 0, b = half;
    sort(x, half);
    sort(x + half, n - half);
    double *merged = malloc(n * sizeof *merged);
    for (int i = 0; i < n; i++) merged[i] = b == n || (a < half && x[a] < x[b]) ? x[a++] : x[b++];
    memcpy(x, merged, n * sizeof *x);
    free(merged);
}

static double f(double *x, int n) {
    double sum = 0;
    sort(x, n);
    for (int i = 0; i < n; i++) sum += i * x[i] * x[i];
    return sum;
}
