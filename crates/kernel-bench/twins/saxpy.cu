#include "twin.cuh"

KERNEL void saxpy(float a, const float *x, float *y)
{
    uint i = GLOBAL_ID(x);
    y[i] = a * x[i] + y[i];
}
