#include "twin.cuh"

__device__ uint hash_cell(int x, int y, int z)
{
    uint h = (uint)x * 0x9e3779b1u ^ (uint)y * 0x85ebca77u ^ (uint)z * 0xc2b2ae3du;
    h = (h ^ h >> 15) * 0x2c1b3c6du;
    return h ^ __funnelshift_l(h, h, 13);
}

// The rise over (dx, dy, dz) of a cell's gradient, which runs along a diagonal of a cube's face.
__device__ float rise(int x, int y, int z, float dx, float dy, float dz)
{
    uint h = hash_cell(x, y, z), flat_axis = (h >> 16) * 3 >> 16;
    float u = flat_axis == 0 ? dy : dx;
    float v = flat_axis == 2 ? dy : dz;
    return (h & 1 ? -u : u) + (h & 2 ? -v : v);
}

__device__ float mix(float a, float b, float t)
{
    return a + (b - a) * t;
}

__device__ float fade(float t)
{
    return t * t * t * (10.0f + t * (6.0f * t - 15.0f));
}

__device__ float gradient_noise(float px, float py, float pz)
{
    float fx = floorf(px), fy = floorf(py), fz = floorf(pz);
    int x = (int)fx, y = (int)fy, z = (int)fz;
    float dx = px - fx, dy = py - fy, dz = pz - fz;
    float wx = fade(dx), wy = fade(dy), layers[2];
    for (int k = 0; k < 2; k++) {
        float low = mix(rise(x, y, z + k, dx, dy, dz - k),
                        rise(x + 1, y, z + k, dx - 1.0f, dy, dz - k), wx);
        float high = mix(rise(x, y + 1, z + k, dx, dy - 1.0f, dz - k),
                         rise(x + 1, y + 1, z + k, dx - 1.0f, dy - 1.0f, dz - k), wx);
        layers[k] = mix(low, high, wy);
    }
    return mix(layers[0], layers[1], fade(dz));
}

// Shades a tilted plane through the noise.
KERNEL void fbm(float pitch, int octaves, float gain, float *shades)
{
    int column = GLOBAL_ID(x), row = GLOBAL_ID(y);
    float x = pitch * column - 3.0f, y = pitch * row - 2.0f, z = 0.375f * x + 0.625f * y;
    float sum = 0.0f, amplitude = 1.0f, frequency = 1.0f;
    for (int octave = 0; octave < octaves; octave++) {
        sum += amplitude * gradient_noise(frequency * x, frequency * y, frequency * z);
        amplitude *= gain;
        frequency *= 2.0f;
    }
    shades[row * GLOBAL_SIZE(x) + column] = sum;
}
