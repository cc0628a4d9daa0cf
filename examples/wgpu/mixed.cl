// What a translator from SPIR-V could get wrong: signs, NaNs, jumps, narrow and wide integers,
// atomics, barriers and constants.

constant int steps[40] = {2, -3, 5, [39] = -7};

kernel void mixed(int gain, global int *xs, global float *fs, global char *cs, global int *limits,
                  local int *tile)
{
    size_t i = get_global_id(0), lane = get_local_id(0);
    int x = xs[i] * gain, round = 0;
    float f = fs[i];

    tile[lane] = x / 7 + x % 5 + (x >> 3) + steps[(uint)x % 40];
    barrier(CLK_LOCAL_MEM_FENCE);
    x = tile[(lane + 3) % get_local_size(0)];
    if (x & 1) goto middle;
top:
    x = (int)(((long)x * 0x123456789 + round) / 1000003 >> 9);
middle:
    x ^= (int)(f == f ? f * -3 : 11) + !(f < 2) + get_work_dim();
    if (++round < (x & 3)) goto top;

    atomic_min(&limits[0], x);
    atomic_max(&limits[1], x);
    atomic_inc(&limits[2]);
    xs[i] = x;
    cs[i] -= x;
    fs[i] = fmin(f, (float)(x >> 20)) + fmax(1.5f, f) + rint(exp(0.25f * (i & 7)));
}
