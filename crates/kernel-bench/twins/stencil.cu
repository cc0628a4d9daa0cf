#include "twin.cuh"

KERNEL void stencil(const float *now, int nx, int ny, int nz, float rate, float *next)
{
    int x = GLOBAL_ID(x), y = GLOBAL_ID(y), z = GLOBAL_ID(z);
    if (x >= nx)
        return;
    int plane = nx * ny, at = z * plane + y * nx + x;
    float value = now[at];
    if (x > 0 && x < nx - 1 && y > 0 && y < ny - 1 && z > 0 && z < nz - 1) {
        float around = now[at - 1] + now[at + 1] + now[at - nx] + now[at + nx] +
                       now[at - plane] + now[at + plane];
        value += rate * (around - 6.0f * value);
    }
    next[at] = value;
}
