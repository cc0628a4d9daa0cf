/* Vector code written with Intel's intrinsics. */
#include "check.h"
#include <emmintrin.h>

static double f(double *x, int n) {
    __m128d sum = _mm_setzero_pd();
    for (int i = 0; i < n; i += 2) {
        __m128d v = _mm_loadu_pd(x + i);
        sum = _mm_add_pd(sum, _mm_max_pd(_mm_sqrt_pd(v), _mm_mul_pd(v, v)));
        sum = _mm_min_sd(sum, _mm_mul_pd(v, _mm_set1_pd(4)));
        sum = _mm_add_pd(sum, _mm_and_pd(_mm_cmplt_pd(v, _mm_set1_pd(1)), v));
    }
    return _mm_cvtsd_f64(_mm_add_sd(sum, _mm_unpackhi_pd(sum, sum)));
}
