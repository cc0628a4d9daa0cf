// The kernel that the descriptions in this folder were written for.
typedef struct { float gain; int shift; } Tone;

global int launches = 7;
global int *global counter = &launches;
constant short steps[2] = {2, -3};
constant sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void blend(Tone tone, float2 at, global const int *keys, global float *out,
                  local float *tile, read_only image2d_t from, sampler_t how,
                  write_only image2d_t to) {
    size_t i = get_global_id(0);
    tile[0] = read_imagef(from, how, at).x + read_imagef(from, edge, at).y;
    out[i] = tone.gain * tile[0] + steps[keys[0]] + get_num_groups(0) + get_work_dim();
    write_imagef(to, (int2)(i, 0), tone.gain);
    printf("%d\n", launches);
}
