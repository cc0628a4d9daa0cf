// Moves each group's positive values to the front of its part of `out`, and counts them.
kernel void compaction(global const int *in, global int *out, global int *counts) {
    int value = in[get_global_id(0)];
    int place = work_group_scan_exclusive_add(value > 0);
    if (value > 0)
        out[get_group_id(0) * get_enqueued_local_size(0) + place] = value;
    counts[get_group_id(0)] = work_group_reduce_add(value > 0);
}
