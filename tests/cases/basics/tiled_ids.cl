// Nothing here depends on the groups, so a device may cut the range as it likes.
kernel void tiled_ids(global int4 *out) {
    size_t at = 0;
    for (int axis = 2; axis >= 0; axis--)
        at = at * get_global_size(axis) + get_global_id(axis) - get_global_offset(axis);
    out[at] = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), get_work_dim());
}
