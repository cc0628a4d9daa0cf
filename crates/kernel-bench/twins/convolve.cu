#include "twin.cuh"

#define RADIUS 2

KERNEL void convolve(const float *image, const float *__restrict__ weights, int width, int height,
                     float *filtered)
{
    int x = GLOBAL_ID(x), y = GLOBAL_ID(y);
    float sum = 0.0f;
    for (int dy = -RADIUS; dy <= RADIUS; dy++) {
        int row = min(max(y + dy, 0), height - 1);
        for (int dx = -RADIUS; dx <= RADIUS; dx++) {
            int column = min(max(x + dx, 0), width - 1);
            float weight = weights[(dy + RADIUS) * (2 * RADIUS + 1) + dx + RADIUS];
            sum += weight * image[row * width + column];
        }
    }
    filtered[y * width + x] = sum;
}
