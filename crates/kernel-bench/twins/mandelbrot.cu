#include "twin.cuh"

KERNEL void mandelbrot(float left, float top, float pitch, int limit, int *counts)
{
    int x = GLOBAL_ID(x), y = GLOBAL_ID(y);
    float c_re = left + pitch * x, c_im = top + pitch * y;
    float re = 0.0f, im = 0.0f;
    int count = 0;
    while (count < limit && re * re + im * im <= 4.0f) {
        float next_re = re * re - im * im + c_re;
        im = 2.0f * re * im + c_im;
        re = next_re;
        count++;
    }
    counts[y * GLOBAL_SIZE(x) + x] = count;
}
