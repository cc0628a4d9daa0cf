/* A stand-in for cuBLAS and CUDA's runtime, on OpenBLAS. Its device addresses have a bit set that
 * makes them fault on the host, and it refuses the host's own. */
#include <cblas.h>
#include <stdlib.h>
#include <string.h>

#ifdef SINGLE
typedef float Real;
#define OURS(name) int cublasS##name##_v2
#define THEIRS(name) cblas_s##name
#else
typedef double Real;
#define OURS(name) int cublasD##name##_v2
#define THEIRS(name) cblas_d##name
#endif
static const unsigned long MARK = 1ul << 62;

static void *host(const void *device) {
    if (!((unsigned long)device & MARK)) abort();
    return (void *)((unsigned long)device ^ MARK);
}

int cudaMalloc(void **block, size_t bytes) {
    *block = (void *)((unsigned long)memset(malloc(bytes), 0xff, bytes) ^ MARK);
    return 0;
}
int cudaFree(void *block) { return free(host(block)), 0; }
int cudaMemset2DAsync(void *start, size_t pitch, int byte, size_t width, size_t height, void *stream) {
    for (size_t row = 0; row < height; row++) memset((char *)host(start) + row * pitch, byte, width);
    return pitch < width;
}
int cudaMemcpyAsync(void *to, const void *from, size_t bytes, int direction, void *stream) {
    return memcpy(direction == 1 ? host(to) : to, direction == 2 ? host(from) : from, bytes), 0;
}
int cudaStreamSynchronize(void *stream) { return 0; }
int cublasGetStream_v2(void *handle, void **stream) { return *stream = NULL, 0; }
int cublasGetPointerMode_v2(void *handle, int *mode) { return *mode = 0; }

#define H void *handle
#define TAKE(x) Real *x, int step_##x
#define GIVE(x) host(x), step_##x
#define COLUMNS CblasColMajor
#define TRANS(flag) (CblasNoTrans + flag)
#define UPLO (uplo ? CblasUpper : CblasLower)
#define SIDE (CblasLeft + side)
#define TRIANGLE UPLO, TRANS(t), CblasNonUnit + diag
#define DO(name, ...) { return THEIRS(name)(__VA_ARGS__), 0; }

OURS(dot)(H, int n, TAKE(x), TAKE(y), Real *r) { return *r = THEIRS(dot)(n, GIVE(x), GIVE(y)), 0; }
OURS(nrm2)(H, int n, TAKE(x), Real *r) { return *r = THEIRS(nrm2)(n, GIVE(x)), 0; }
OURS(asum)(H, int n, TAKE(x), Real *r) { return *r = THEIRS(asum)(n, GIVE(x)), 0; }
OURS(axpy)(H, int n, Real *s, TAKE(x), TAKE(y)) DO(axpy, n, *s, GIVE(x), GIVE(y))
OURS(scal)(H, int n, Real *s, TAKE(x)) DO(scal, n, *s, GIVE(x))
OURS(copy)(H, int n, TAKE(x), TAKE(y)) DO(copy, n, GIVE(x), GIVE(y))
OURS(gemv)(H, int t, int m, int n, Real *s, TAKE(a), TAKE(x), Real *r, TAKE(y)) DO(gemv, COLUMNS, TRANS(t), m, n, *s, GIVE(a), GIVE(x), *r, GIVE(y))
OURS(ger)(H, int m, int n, Real *s, TAKE(x), TAKE(y), TAKE(a)) DO(ger, COLUMNS, m, n, *s, GIVE(x), GIVE(y), GIVE(a))
OURS(symv)(H, int uplo, int n, Real *s, TAKE(a), TAKE(x), Real *r, TAKE(y)) DO(symv, COLUMNS, UPLO, n, *s, GIVE(a), GIVE(x), *r, GIVE(y))
OURS(spmv)(H, int uplo, int n, Real *s, Real *a, TAKE(x), Real *r, TAKE(y)) DO(spmv, COLUMNS, UPLO, n, *s, host(a), GIVE(x), *r, GIVE(y))
OURS(syr2)(H, int uplo, int n, Real *s, TAKE(x), TAKE(y), TAKE(a)) DO(syr2, COLUMNS, UPLO, n, *s, GIVE(x), GIVE(y), GIVE(a))
OURS(spr2)(H, int uplo, int n, Real *s, TAKE(x), TAKE(y), Real *a) DO(spr2, COLUMNS, UPLO, n, *s, GIVE(x), GIVE(y), host(a))
OURS(trmv)(H, int uplo, int t, int diag, int n, TAKE(a), TAKE(x)) DO(trmv, COLUMNS, TRIANGLE, n, GIVE(a), GIVE(x))
OURS(trsv)(H, int uplo, int t, int diag, int n, TAKE(a), TAKE(x)) DO(trsv, COLUMNS, TRIANGLE, n, GIVE(a), GIVE(x))
OURS(gemm)(H, int t, int u, int m, int n, int k, Real *s, TAKE(a), TAKE(b), Real *r, TAKE(c)) DO(gemm, COLUMNS, TRANS(t), TRANS(u), m, n, k, *s, GIVE(a), GIVE(b), *r, GIVE(c))
OURS(symm)(H, int side, int uplo, int m, int n, Real *s, TAKE(a), TAKE(b), Real *r, TAKE(c)) DO(symm, COLUMNS, SIDE, UPLO, m, n, *s, GIVE(a), GIVE(b), *r, GIVE(c))
OURS(syrk)(H, int uplo, int t, int n, int k, Real *s, TAKE(a), Real *r, TAKE(c)) DO(syrk, COLUMNS, UPLO, TRANS(t), n, k, *s, GIVE(a), *r, GIVE(c))
OURS(syr2k)(H, int uplo, int t, int n, int k, Real *s, TAKE(a), TAKE(b), Real *r, TAKE(c)) DO(syr2k, COLUMNS, UPLO, TRANS(t), n, k, *s, GIVE(a), GIVE(b), *r, GIVE(c))
OURS(trsm)(H, int side, int uplo, int t, int diag, int m, int n, Real *s, TAKE(a), TAKE(b)) DO(trsm, COLUMNS, SIDE, TRIANGLE, m, n, *s, GIVE(a), GIVE(b))
OURS(trmm)(H, int side, int uplo, int t, int diag, int m, int n, Real *s, TAKE(a), TAKE(b), TAKE(c)) {
    for (int j = 0; j < n; j++) memmove(host(c + j * step_c), host(b + j * step_b), m * sizeof(Real));
    return THEIRS(trmm)(COLUMNS, SIDE, TRIANGLE, m, n, *s, GIVE(a), GIVE(c)), 0;
}
