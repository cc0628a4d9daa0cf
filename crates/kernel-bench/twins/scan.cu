#include "twin.cuh"

KERNEL void scan(const uint *values, u64, uint *sums)
{
    extern __shared__ uint shared[];
    uint lane = threadIdx.x, size = blockDim.x;
    uint sum = values[GLOBAL_ID(x)];
    for (uint reach = 1; reach < size; reach *= 2) {
        shared[lane] = sum;
        __syncthreads();
        if (lane >= reach)
            sum += shared[lane - reach];
        __syncthreads();
    }
    sums[GLOBAL_ID(x)] = sum;
}
