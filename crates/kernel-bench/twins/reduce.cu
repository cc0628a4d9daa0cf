#include "twin.cuh"

KERNEL void reduce(const float *values, u64, float *sums)
{
    extern __shared__ float partial[];
    uint lane = threadIdx.x, size = blockDim.x;
    size_t first = (size_t)blockIdx.x * 2 * size + lane;
    partial[lane] = values[first] + values[first + size];
    for (uint active = size / 2; active > 0; active /= 2) {
        __syncthreads();
        if (lane < active)
            partial[lane] += partial[lane + active];
    }
    if (lane == 0)
        sums[blockIdx.x] = partial[0];
}
