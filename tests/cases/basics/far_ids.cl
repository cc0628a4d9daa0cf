// An offset carries the ids across 2^31 and 2^32.
kernel void far_ids(global long4 *out) {
    size_t x = get_global_id(0), y = get_global_id(1);
    size_t at = (y - get_global_offset(1)) * get_global_size(0) + (x - get_global_offset(0));
    out[at] = (long4)((long)x, (long)y, (long)(int)x, (long)(uint)y);
}
