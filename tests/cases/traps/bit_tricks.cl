// Selects of bits under a mask, and the high part of a long product of shorts.
kernel void bit_tricks(global const int *x, global const int *y, global const short *small,
                       global int *mixed, global float *signs, global short *high) {
    size_t i = get_global_id(0);
    int a = x[i], b = y[i];
    mixed[i] = small[i] > 0 ? bitselect(a, b, 0xffff0) : a;
    float p = a >> 8, q = b >> 8;
    signs[i] = small[i + 1] > 0 ? copysign(p, q) : q;
    high[i] = ((long)small[i] * small[i + 1]) >> 32;
}
