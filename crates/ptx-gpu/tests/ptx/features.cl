#pragma OPENCL EXTENSION cl_khr_fp16 : enable

typedef struct { char tag; double weight; float3 at; } Item;
constant float table[4] = {1, 2, 3, 5};
global int launches;

kernel void features(global float *out, global half *halves, global atomic_int *count, Item item,
                     constant int *picks, local float *tile, char small, float3 shift,
                     read_only image2d_t image, sampler_t sampler, write_only image2d_t copy) {
    local int first;
    size_t i = get_global_id(0), lane = get_local_id(0);
    if (lane == 0) first = launches;
    tile[lane] = table[picks[i] & 3] + item.at.y + shift.z + small;
    barrier(CLK_LOCAL_MEM_FENCE);
    float *either = small ? (float *)tile : (float *)out;
    float x = either[first] + (to_local(either) != NULL) + native_exp(tile[1]) + native_rsqrt(tile[2]);
    if (x > 1) x = sub_group_scan_exclusive_add(x) + sub_group_reduce_max(item.weight);
    x += work_group_reduce_add(x) + sin(x) + pow(item.weight, 1.5);
    halves[i] = halves[i] * halves[i + 1] + sqrt(halves[i + 2]);
    float4 texel = read_imagef(image, sampler, (float2)(x, 0.5f));
    write_imagef(copy, (int2)(i, 0), texel);
    int seen = atomic_load(count);
    atomic_compare_exchange_strong(count, &seen, 7);
    atomic_store_explicit(count + 1, seen, memory_order_release, memory_scope_work_group);
    if (atomic_fetch_add(count, 1) == 0) printf("%f %s\n", x, "done");
    out[i] = x;
}
