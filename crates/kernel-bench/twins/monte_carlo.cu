#include "twin.cuh"

// A number in (0, 1), from a Weyl sequence and the SplitMix64 finalizer.
__device__ double next_uniform(u64 *state)
{
    u64 z = *state += 0x9e3779b97f4a7c15ULL;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
    return ((uint)(z >> 32) + 0.5) * 0x1p-32;
}

KERNEL void monte_carlo(const u64 *seeds, int steps, double drift, double volatility, double strike,
                        double *payoffs)
{
    uint path = GLOBAL_ID(x);
    u64 state = seeds[path];
    double price = 1.0, total = 0.0;
    for (int i = 0; i < steps; i++) {
        double radius = sqrt(-2.0 * log(next_uniform(&state)));
        double normal = radius * cos(2.0 * 3.141592653589793 * next_uniform(&state));
        price *= exp(drift + volatility * normal);
        total += price;
    }
    payoffs[path] = fmax(total / steps - strike, 0.0);
}
