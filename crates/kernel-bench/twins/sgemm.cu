#include "twin.cuh"

#define TILE 16

KERNEL void __launch_bounds__(TILE * TILE)
sgemm(int n, const float *a, const float *b, float *c)
{
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int column = GLOBAL_ID(x), row = GLOBAL_ID(y);
    float sum = 0.0f;
    for (int base = 0; base < n; base += TILE) {
        a_tile[y][x] = a[row * n + base + x];
        b_tile[y][x] = b[(base + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}
