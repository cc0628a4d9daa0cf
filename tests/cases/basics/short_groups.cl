// The group size does not divide the range, so the last groups on each axis are short.
kernel void short_groups(global uint8 *out) {
    local uint present;
    if (get_local_linear_id() == 0)
        present = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&present);
    barrier(CLK_LOCAL_MEM_FENCE);
    ulong shape = get_num_groups(0) * get_num_groups(1) * get_enqueued_local_size(0);
    out[get_global_linear_id()] =
        convert_uint8((ulong8)(get_local_id(0), get_local_id(1), get_local_size(0),
                               get_local_size(1), get_group_id(0), get_group_id(1), shape, present));
}
