// Choices that hang on one bit, of either width and in either sense.

kernel void bit_choices(global const ulong *words, global const float *xs, global float *out)
{
    size_t i = get_global_id(0), n = get_global_size(0);
    ulong wide = words[i];
    uint narrow = (uint)wide * 3u;
    float x = xs[i];
    out[i] = narrow & 1 ? -x : x;
    out[n + i] = narrow & 0x40000000 ? x : -x;
    out[2 * n + i] = narrow & 32 ? x : 2.5f;
    out[3 * n + i] = (narrow & 6) == 0 ? -x : x;
    out[4 * n + i] = wide & 1ul << 40 ? -x : x;
    out[5 * n + i] = (wide & 1ul << 33 ? -(double)x : (double)x) * (double)words[0];
    out[6 * n + i] = (wide & 8 ? wide : wide * 3) >> 60;
}
