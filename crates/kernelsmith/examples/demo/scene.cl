// A ray-marched still life at sunset: a Menger sponge, a golden ring and a mirror ball on tiles.
//
// Each work-item is one pixel. It is ordinary scalar code, with loops that every ray leaves at its
// own time, and knows nothing about vectors or threads.

#define FAR 60.0f
#define SUN normalize((float3)(-0.80f, 0.40f, -0.02f))

// The colours and lights are passed around as `look`, so that they can be solved for.
constant float4 SUNSET[6] = {
    {3.4f, 2.3f, 1.35f, 0},   {0.05f, 0.15f, 0.42f, 0}, {0.42f, 0.40f, 0.38f, 0},
    {0.03f, 0.40f, 0.44f, 0}, {0.95f, 0.58f, 0.14f, 0}, {0.75f, 0.06f, 0.04f, 0},
};
typedef struct {
    float4 entries[6];
} Look;
#define COPY_OF(table) ((Look){{table[0], table[1], table[2], table[3], table[4], table[5]}})
#define SUNLIGHT look.entries[0].xyz
#define ZENITH look.entries[1].xyz
#define LIGHT_TILE look.entries[2].xyz
#define SPONGE_ALBEDO look.entries[3].xyz
#define GOLD_GLOSS look.entries[4].xyz
#define CORAL_ALBEDO look.entries[5].xyz

enum material { FLOOR, SPONGE, GOLD, MIRROR, CORAL };

float2 turn(float2 p, float cosine, float sine)
{
    return (float2)(cosine * p.x - sine * p.y, sine * p.x + cosine * p.y);
}

float box(float3 p, float half_side)
{
    float3 q = fabs(p) - half_side;
    return fast_length(max(q, 0.0f)) + min(max(q.x, max(q.y, q.z)), 0.0f);
}

// A cube less three generations of cross-shaped tunnels.
float sponge(float3 p)
{
    float distance = box(p, 1.0f), scale = 1.0f;
    if (distance > 0.25f)
        return distance;
    for (int level = 0; level < 3; level++) {
        float3 cell = p * scale * 0.5f;
        float3 r = fabs(1.0f - 3.0f * fabs(2.0f * (cell - floor(cell)) - 1.0f));
        float3 tunnels = max(r, r.yzx);
        scale *= 3.0f;
        distance = max(distance, (min(tunnels.x, min(tunnels.y, tunnels.z)) - 1.0f) / scale);
    }
    return distance;
}

float ring(float3 p)
{
    p.xz = turn(p.xz, 0.8f, 0.6f);
    return fast_length((float2)(fast_length(p.xy) - 0.56f, p.z)) - 0.19f;
}

float2 nearer(float2 a, float distance, enum material material)
{
    return distance < a.x ? (float2)(distance, material) : a;
}

// The distance to the nearest object above the floor, and its material.
float2 objects(float3 p)
{
    float3 q = p - (float3)(0.0f, 1.0f, 0.6f);
    q.xz = turn(q.xz, 0.866f, -0.5f);
    float2 found = (float2)(sponge(q), SPONGE);
    found = nearer(found, ring(p - (float3)(-2.15f, 0.75f, -0.1f)), GOLD);
    found = nearer(found, fast_length(p - (float3)(2.15f, 0.8f, -0.35f)) - 0.8f, MIRROR);
    return nearer(found, fast_length(p - (float3)(-0.75f, 0.32f, -1.6f)) - 0.32f, CORAL);
}

// How far a ray goes, and what it meets. The floor needs no marching.
float2 march(float3 origin, float3 ray)
{
    float limit = ray.y < 0.0f ? min(-origin.y / ray.y, FAR) : FAR;
    float t = 0.01f;
    for (int step = 0; step < 160 && t < min(limit, 14.0f); step++) {
        float2 found = objects(origin + t * ray);
        if (found.x < 0.0002f * t + 0.0002f)
            return (float2)(t, found.y);
        t += found.x;
    }
    return (float2)(limit, FLOOR);
}

// The distance's gradient, from the four corners of a tetrahedron.
float3 normal_at(float3 p)
{
    float3 sum = 0.0f;
    for (int corner = 0; corner < 4; corner++) {
        float3 way = 2.0f * (float3)(((corner + 3) >> 1) & 1, corner >> 1, corner & 1) - 1.0f;
        sum += way * objects(p + 0.0005f * way).x;
    }
    return fast_normalize(sum);
}

// A ray that only just misses an object lies in its penumbra.
float sunshine(float3 p)
{
    float light = 1.0f;
    for (float t = 0.02f; t < 7.0f && light > 0.002f;) {
        float distance = objects(p + t * SUN).x;
        light = min(light, 14.0f * distance / t);
        t += clamp(distance, 0.02f, 0.5f);
    }
    return smoothstep(0.0f, 1.0f, light);
}

// How much of the sky a point sees.
float openness(float3 p, float3 normal)
{
    float hidden = 0.0f, weight = 1.0f;
    for (int i = 1; i <= 5; i++) {
        float reach = 0.018f * i * i;
        float3 q = p + reach * normal;
        hidden += weight * (1.0f - clamp(min(objects(q).x, q.y) / reach, 0.0f, 1.0f));
        weight *= 0.85f;
    }
    return 1.0f - 0.25f * hidden;
}

float3 sky(Look look, float3 ray)
{
    float height = max(ray.y, 0.0f), sunward = max(dot(ray, SUN), 0.0f);
    float3 horizon = mix((float3)(0.95f, 0.50f, 0.36f), (float3)(1.7f, 0.85f, 0.32f), sunward);
    float3 colour = mix(ZENITH, horizon, exp(-7.0f * height));
    float glow = 0.2f * pown(sunward, 12), disc = 6.0f * smoothstep(0.996f, 0.998f, sunward);
    return colour + SUNLIGHT * (glow + disc);
}

float3 tiles(Look look, float3 p, float t)
{
    float2 wave = sinpi(p.xz * 0.8f);
    float checker = clamp(0.5f + wave.x * wave.y * 600.0f / (t * t), 0.0f, 1.0f);
    return mix((float3)(0.015f, 0.025f, 0.045f), LIGHT_TILE, checker);
}

float3 trace(Look look, float3 origin, float3 ray)
{
    float3 colour = 0.0f, share = 1.0f;
    for (int bounce = 0; bounce < 3; bounce++) {
        float2 hit = march(origin, ray);
        if (hit.x >= FAR)
            break;
        float3 p = origin + hit.x * ray;
        float3 normal = hit.y == FLOOR ? (float3)(0.0f, 1.0f, 0.0f) : normal_at(p);

        float3 albedo = 0.0f, gloss = 0.04f;
        switch ((int)hit.y) {
        case FLOOR: albedo = tiles(look, p, hit.x), gloss = 0.06f; break;
        case SPONGE: albedo = SPONGE_ALBEDO, gloss = 0.005f; break;
        case GOLD: gloss = GOLD_GLOSS; break;
        case MIRROR: gloss = 0.82f; break;
        case CORAL: albedo = CORAL_ALBEDO; break;
        }
        gloss = mix(gloss, (float3)1.0f, 0.35f * pown(1.0f - fabs(dot(normal, ray)), 5));

        origin = p + 0.003f * normal;
        float facing = dot(normal, SUN);
        float sun = facing > 0.0f ? facing * sunshine(origin) : 0.0f;
        float3 ambient = mix((float3)(0.42f, 0.30f, 0.24f), (float3)(0.30f, 0.40f, 0.62f),
                             0.5f + 0.5f * normal.y);
        float3 light = sun * SUNLIGHT + openness(p, normal) * ambient;
        float glint = sun * pown(max(dot(normal, fast_normalize(SUN - ray)), 0.0f), 96);

        float haze = 1.0f - exp(-0.0007f * hit.x * hit.x);
        colour += share * mix((1.0f - gloss) * albedo * light + glint * SUNLIGHT, sky(look, ray), haze);
        share *= gloss * (1.0f - haze);
        ray -= 2.0f * dot(ray, normal) * normal;
        if (share.x < 0.02f)
            return colour;
    }
    return colour + share * sky(look, ray);
}

// This work-item's pixel, in linear light: the mean of `samples` x `samples` rays.
float3 pixel(Look look, int samples)
{
    int x = get_global_id(0), y = get_global_id(1);
    float2 size = (float2)(get_global_size(0), get_global_size(1));
    float3 eye = (float3)(0.35f, 1.55f, -6.2f);
    float3 forward = normalize((float3)(0.15f, 0.85f, 0.0f) - eye);
    float3 right = normalize(cross((float3)(0.0f, 1.0f, 0.0f), forward));
    float3 up = cross(forward, right);

    float3 sum = 0.0f;
    for (int i = 0; i < samples * samples; i++) {
        float2 within = ((float2)(i % samples, i / samples) + 0.5f) / (float)samples;
        float2 film = ((float2)(x, y) + within - 0.5f * size) / size.y;
        float3 seen = trace(look, eye, normalize(1.45f * forward + film.x * right - film.y * up));
        // Bright parts roll off as on film, and the corners darken.
        sum += (1.0f - exp(-1.35f * seen)) * (1.0f - 0.3f * dot(film, film));
    }
    return sum / (float)(samples * samples);
}

size_t place(void)
{
    return get_global_id(1) * get_global_size(0) + get_global_id(0);
}

uchar4 encode(float3 light)
{
    return convert_uchar4_sat_rte(255.0f * (float4)(powr(light, 1.0f / 2.2f), 1.0f));
}

kernel void scene(int samples, global uchar4 *pixels)
{
    pixels[place()] = encode(pixel(COPY_OF(SUNSET), samples));
}

// The scene in other colours and lights.
kernel void restyle(global const float4 *look, int samples, global uchar4 *pixels)
{
    pixels[place()] = encode(pixel(COPY_OF(look), samples));
}

// The scene in linear light.
kernel void expose(global float4 *picture)
{
    picture[place()] = (float4)(pixel(COPY_OF(SUNSET), 1), 0.0f);
}

// How far each pixel of a look is from the target's. The demo differentiates this kernel.
kernel void mismatch(global const float4 *look, global const float4 *target, global float *losses)
{
    float3 miss = pixel(COPY_OF(look), 1) - target[place()].xyz;
    losses[place()] = dot(miss, miss);
}
