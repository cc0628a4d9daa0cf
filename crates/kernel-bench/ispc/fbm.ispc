#include "port.isph"

typedef unsigned int32 u32;

static inline float rise(int x, int y, int z, float dx, float dy, float dz) {
    u32 h = (u32)x * 0x9e3779b1u ^ (u32)y * 0x85ebca77u ^ (u32)z * 0xc2b2ae3du;
    h = (h ^ h >> 15) * 0x2c1b3c6du;
    h ^= h << 13 | h >> 19;
    u32 flat_axis = (h >> 16) * 3 >> 16;
    float u = select(flat_axis == 0, dy, dx), v = select(flat_axis == 2, dy, dz);
    return select((h & 1) != 0, -u, u) + select((h & 2) != 0, -v, v);
}

static inline float fade(float t) { return t * t * t * (10.0f + t * (6.0f * t - 15.0f)); }

static inline float mix(float a, float b, float t) { return a + (b - a) * t; }

static inline float layer(int x, int y, int z, float dx, float dy, float dz, float wx, float wy) {
    return mix(mix(rise(x, y, z, dx, dy, dz), rise(x + 1, y, z, dx - 1.0f, dy, dz), wx),
               mix(rise(x, y + 1, z, dx, dy - 1.0f, dz), rise(x + 1, y + 1, z, dx - 1.0f, dy - 1.0f, dz), wx), wy);
}

// A row shares its y, so what follows from that alone is scalar.
static inline float gradient_noise(float px, uniform float py, float pz) {
    float fx = floor(px), fz = floor(pz);
    float dx = px - fx, dz = pz - fz;
    uniform float fy = floor(py);
    uniform float dy = py - fy;
    int x = (int)fx, y = (uniform int)fy, z = (int)fz;
    float wx = fade(dx), wy = fade(dy);
    return mix(layer(x, y, z, dx, dy, dz, wx, wy), layer(x, y, z + 1, dx, dy, dz - 1.0f, wx, wy), fade(dz));
}

RUN {
    uniform float pitch = VALUE(float, 0), gain = VALUE(float, 2);
    uniform float y = pitch * row - 2.0f;
    uniform int octaves = VALUE(int, 1);
    uniform float *uniform shades = ARRAY(3) + row * width;
    foreach (column = x0 ... x1) {
        float x = pitch * column - 3.0f;
        float z = 0.375f * x + 0.625f * y, sum = 0;
        uniform float amplitude = 1, frequency = 1;
        for (uniform int octave = 0; octave < octaves; octave++) {
            sum += amplitude * gradient_noise(frequency * x, frequency * y, frequency * z);
            amplitude *= gain;
            frequency *= 2;
        }
        shades[column] = sum;
    }
}
