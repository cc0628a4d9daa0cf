// A value is read under a condition, overwritten there, and used after the branches have met.
kernel void read_then_clear(global const int *wanted, global int *slots, global int *taken,
                            global float *weights, global float *sums) {
    size_t i = get_global_id(0);
    int old = -1;
    float sum = sums[i];
    if (wanted[i]) {
        old = slots[i];
        slots[i] = 0;
        sum += weights[i];
        weights[i] = 0.0f;
    }
    taken[i] = old;
    sums[i] = sum;
}
