#include "twin.cuh"

KERNEL void spmv(const int *starts, const int *columns, const float *entries, const float *x,
                 float *y)
{
    uint row = GLOBAL_ID(x);
    float sum = 0.0f;
    for (int i = starts[row], end = starts[row + 1]; i < end; i++)
        sum += entries[i] * x[columns[i]];
    y[row] = sum;
}
