// Has what compilers have spelled differently over the years: pointers to structs, a struct by
// value, a copy, vectors, local memory, an atomic, a table, an image and a sampler.
typedef struct { float gain; int shift; } Setting;

constant float weights[2] = {0.25f, 0.75f};
constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void blend(global float2 *out, global const Setting *own, Setting shared, global int *count) {
    local float tile[4];
    size_t i = get_local_id(0);
    Setting setting = own[i];
    tile[i] = sqrt(setting.gain) * shared.gain;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = (float2)(tile[3 - i], weights[i & 1]) + (float)(setting.shift + shared.shift);
    atomic_add(count, setting.shift);
}

kernel void pick(global float *out, read_only image2d_t image) {
    int i = get_global_id(0);
    out[i] = read_imagef(image, nearest, (int2)(i, 0)).x;
}
