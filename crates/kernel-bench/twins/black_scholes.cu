#include "twin.cuh"

// Formula 26.2.17 of Abramowitz and Stegun; its absolute error is below 7.5e-8.
__device__ float normal_cdf(float x)
{
    float t = 1.0f / (1.0f + 0.2316419f * fabsf(x));
    float series = t * (0.319381530f + t * (-0.356563782f + t * (1.781477937f +
                   t * (-1.821255978f + t * 1.330274429f))));
    float tail = 0.39894228f * expf(-0.5f * x * x) * series;
    return x > 0.0f ? 1.0f - tail : tail;
}

KERNEL void black_scholes(const float *spot, const float *strike, const float *years, float rate,
                          float volatility, float *call, float *put)
{
    uint i = GLOBAL_ID(x);
    float s = spot[i], k = strike[i], t = years[i];
    float spread = volatility * sqrtf(t);
    float d1 = (logf(s / k) + rate * t) / spread + 0.5f * spread;
    float p1 = normal_cdf(d1), p2 = normal_cdf(d1 - spread);
    float discounted = k * expf(-rate * t);
    call[i] = s * p1 - discounted * p2;
    put[i] = discounted * (1.0f - p2) - s * (1.0f - p1);
}
