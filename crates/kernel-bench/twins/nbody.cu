#include "twin.cuh"

KERNEL void nbody(const float4 *bodies, int count, float softening, float4 *accelerations)
{
    uint i = GLOBAL_ID(x);
    float4 self = bodies[i];
    float ax = 0.0f, ay = 0.0f, az = 0.0f;
    for (int j = 0; j < count; j++) {
        float4 other = bodies[j];
        float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
        float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + softening);
        float pull = other.w * inverse * inverse * inverse;
        ax += pull * dx;
        ay += pull * dy;
        az += pull * dz;
    }
    accelerations[i] = make_float4(ax, ay, az, 0.0f);
}
