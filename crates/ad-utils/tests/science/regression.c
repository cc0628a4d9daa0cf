/* BLAS among ordinary code: a Gaussian process's evidence, a power iteration, a second derivative. */
#include "../requests/expect.h"
#include <cblas.h>
#include <string.h>

void dpotrf_(const char *, const int *, double *, const int *, int *, size_t);
void dgemm_(const char *, const char *, const int *, const int *, const int *, double *, double *,
            const int *, double *, const int *, double *, double *, const int *, size_t, size_t);
enum { N = 5 };

static double evidence(double *x, int n) {
    double *k = malloc(n * n * sizeof *k), y[N], jitter = -4, sum = 0;
    int info;
    /* The first factorisation fails, and must leave no trace. */
    do {
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
                k[i * n + j] = exp(-pow(x[i] - x[j], 2) * x[n]) + (i == j) * jitter;
        dpotrf_("L", &n, k, &n, &info, 1);
        jitter += 4.5;
    } while (info);
    memcpy(y, x + n + 1, sizeof y);
    cblas_dtrsv(CblasColMajor, CblasLower, CblasNoTrans, CblasNonUnit, n, k, n, y, 1);
    for (int i = 0; i < n; i++) sum += log(k[i * n + i]);
    free(k);
    return sum + cblas_ddot(n, y, 1, y, 1) / 2;
}

static double power(double *x, int n) {
    static const double weights[] = {1, 2, 3};
    double v[3] = {1, 1, 1}, w[3] = {NAN, NAN, NAN}, norm = 0;
    for (int step = 0; step < n; step++) {
        cblas_dgemv(CblasRowMajor, CblasNoTrans, 3, 3, x[9], x, 3, v, 1, 0, w, 1);
        cblas_dsymv(CblasRowMajor, CblasUpper, 3, 0.5, x, 3, v, 1, 1, w, 1);
        norm = cblas_dnrm2(3, w, 1);
        cblas_dcopy(3, w, 1, v, 1);
        cblas_dscal(3, 1 / norm, v, 1);
        v[cblas_idamax(3, v, 1)] += x[10];
        cblas_daxpy(3, x[11], v, 1, v, 1);
    }
    return norm + cblas_ddot(3, weights, 1, v, 1);
}

/* Blocks of one workspace, which has no shadow, lie between each other's rows. */
double *work;
static double blocks(double *x, int n) {
    enum { ROW = 300 };
    double *a = work, *b = work + 2, *c = work + 4, *scale = work + 6;
    const int two = 2, row = ROW;
    for (int i = 0; i < 12; i++) work[i / 6 * ROW + i % 6] = x[i];
    *scale = x[0] * x[3];
    dgemm_("N", "T", &two, &two, &two, scale, a, &row, b, &row, x + 1, c, &row, 1, 1);
    cblas_dtrmm(CblasRowMajor, CblasLeft, CblasUpper, CblasTrans, CblasNonUnit, 2, 2, x[2], c, ROW, a, ROW);
    cblas_daxpy(2, x[4], a, 1, a, 1);
    cblas_daxpy(2, x[5], a, 0, b, -ROW);
    cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, 2, 2, 1, a, ROW, 0, scale, ROW);
    return sqrt(cblas_ddot(2, b, ROW, c, 1) + cblas_dnrm2(2, scale, 1));
}

/* A slope of `power`, which is differentiated again. */
static double slope(double *x, int n) {
    double dx[12] = {1, 0, 0, 0, 2};
    return __enzyme_fwddiff(power, x, dx, n);
}

static double steepness(double *x, int n) {
    double dx[12] = {0};
    __enzyme_autodiff(power, x, dx, n);
    return dx[0] + 2 * dx[4];
}

#define CHECK(f)                                                               \
    for (int i = 0; i < 12; i++) {                                             \
        double x[12], dx[12] = {0}, again[12] = {0}, tangent[12] = {[0] = 0};  \
        for (int j = 0; j < 12; j++) x[j] = 0.9 + 0.6 * sin(1.7 * j + 0.3);    \
        __enzyme_autodiff(f, x, dx, N);                                        \
        Taped taped = __enzyme_augmentfwd(f, x, again, N);                     \
        __enzyme_reverse(f, x, again, N, 1.0, taped.tape);                     \
        tangent[i] = 1;                                                        \
        EXPECT(1 + __enzyme_fwddiff(f, x, tangent, N), 1 + dx[i]);             \
        EXPECT(1 + again[i], 1 + dx[i]);                                       \
        x[i] += 1e-5;                                                          \
        double above = f(x, N);                                                \
        x[i] -= 2e-5;                                                          \
        EXPECT(100 + dx[i], 100 + (above - f(x, N)) / 2e-5);                   \
    }

int main(void) {
    work = malloc(600 * sizeof *work);
    CHECK(evidence) CHECK(power) CHECK(blocks) CHECK(slope) CHECK(steepness)
}
