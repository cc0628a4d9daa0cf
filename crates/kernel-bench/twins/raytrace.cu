#include "twin.cuh"

#define NEAREST 0.01f // A ray ignores closer hits, which keeps it off the surface it just left.

__device__ float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ float3 operator*(float s, float3 a) { return {s * a.x, s * a.y, s * a.z}; }
__device__ float3 xyz(float4 a) { return {a.x, a.y, a.z}; }
__device__ float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ float3 normalize(float3 a) { return rsqrtf(dot(a, a)) * a; }

typedef struct {
    float4 shape;  // centre, radius
    float4 finish; // colour, share of light that is mirrored
} Sphere;

// The index of the first sphere that the ray enters, or -1.
__device__ int first_hit(const Sphere *spheres, int count, float3 origin, float3 direction,
                         float *range)
{
    int hit = -1;
    *range = INFINITY;
    for (int i = 0; i < count; i++) {
        float4 shape = spheres[i].shape;
        float3 to_centre = xyz(shape) - origin;
        float along = dot(to_centre, direction);
        float3 miss = to_centre - along * direction;
        float depth_squared = shape.w * shape.w - dot(miss, miss);
        if (depth_squared > 0.0f) {
            float t = along - sqrtf(depth_squared);
            if (t > NEAREST && t < *range) {
                *range = t;
                hit = i;
            }
        }
    }
    return hit;
}

KERNEL void raytrace(const Sphere *spheres, int count, float4 sun, float pitch, int bounces,
                     float *pixels)
{
    int x = GLOBAL_ID(x), y = GLOBAL_ID(y);
    int width = GLOBAL_SIZE(x), height = GLOBAL_SIZE(y);
    float3 origin = {}, colour = {};
    float3 direction = normalize({pitch * (x - width / 2), pitch * (height / 2 - y), 1.0f});
    float share = 1.0f;
    for (int bounce = 0; bounce <= bounces; bounce++) {
        float range;
        int hit = first_hit(spheres, count, origin, direction, &range);
        if (hit < 0) {
            colour = colour + share * (0.75f + 0.25f * direction.y) * float3{0.5f, 0.75f, 1.0f};
            break;
        }
        Sphere sphere = spheres[hit];
        origin = origin + range * direction;
        float3 normal = normalize(origin - xyz(sphere.shape));
        float light = 0.125f, facing = dot(normal, xyz(sun));
        if (facing > 0.0f && first_hit(spheres, count, origin, xyz(sun), &range) < 0)
            light += facing;
        colour = colour + share * (1.0f - sphere.finish.w) * light * xyz(sphere.finish);
        share *= sphere.finish.w;
        if (share == 0.0f)
            break;
        direction = direction - 2.0f * dot(direction, normal) * normal;
    }
    ((float3 *)pixels)[y * width + x] = colour;
}
