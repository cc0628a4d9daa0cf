#include "twin.cuh"

#define BINS 256

KERNEL void histogram(const unsigned char *bytes, uint per_group, uint *counts)
{
    __shared__ uint bins[BINS];
    uint lane = threadIdx.x, size = blockDim.x;
    for (uint bin = lane; bin < BINS; bin += size)
        bins[bin] = 0;
    __syncthreads();

    const unsigned char *share = bytes + (size_t)blockIdx.x * per_group;
    for (uint i = lane; i < per_group; i += size)
        atomicAdd(&bins[share[i]], 1);
    __syncthreads();

    for (uint bin = lane; bin < BINS; bin += size)
        if (bins[bin] != 0)
            atomicAdd(&counts[bin], bins[bin]);
}
