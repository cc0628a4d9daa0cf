// The kernels that mutants start from. They are small, so that most of a mutant is its mutations.

kernel void stream(global float *out, global const float *in, float scale, int n) {
    int i = get_global_id(0);
    if (i < n) out[i] = scale * in[i] + out[i];
}

kernel void loop(global float *out, global const float *in, int n) {
    size_t i = get_global_id(0);
    float x = in[i];
    for (int k = 0; k < n && x < 9; k++) x = x * in[k] + 1;
    out[i] = x;
}

kernel void exchange(global float *out, global const float *in, local float *tile) {
    size_t i = get_local_id(0);
    float x = in[i];
    tile[i] = x * x;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = tile[i ^ 1] - x;
}

typedef struct { float weight; char shift; } Step;

float4 advance(float4 x, Step step) { return x.yzwx * step.weight + step.shift; }

kernel void calls(global float4 *out, constant float4 *in, Step step) {
    size_t i = get_global_id(0);
    out[i] = advance(in[i], step);
}

kernel void table(global float *out, global const uchar *keys, global int *count) {
    size_t i = get_global_id(0);
    float cells[3] = {out[i], 2, 3};
    cells[keys[i] % 3] *= cells[0];
    if (keys[i] < 5) atomic_inc(count);
    out[i] = cells[i & 1];
}

kernel void picture(global float *out, read_only image2d_t image) {
    int i = get_global_id(0);
    out[i] *= read_imagef(image, (int2)(i, 0)).x;
}
