// Kernels for IGC's own front end. In a name, a parameter's last letters say what the kernel does
// with it: r reads, w writes, a updates atomically, s samples, and n stands for nothing.

#define ID get_global_id(0)
#define XY ((int2)(get_global_id(0), get_global_id(1)))

constant sampler_t repeating = CLK_NORMALIZED_COORDS_TRUE | CLK_FILTER_LINEAR | CLK_ADDRESS_REPEAT;
constant int primes[5] = {2, 3, 5, 7, 11};

kernel void saxpy(float a, global const float *x_r, global float *y_rw) { y_rw[ID] += a * x_r[ID]; }

kernel void unused(global int *first_n, constant int *table_r, global int *out_w) {
    out_w[ID] = table_r[ID] + primes[ID % 5];
}

kernel void either(global const int *p_r, global const int *q_r, global int *out_w) {
    global const int *from = ID & 1 ? p_r : q_r;
    out_w[ID] = from[ID];
}

kernel void walk(global const int *list_r, global int *out_w) {
    int sum = 0;
    for (global const int *at = list_r + ID; *at; at += *at) sum++;
    out_w[ID] = sum;
}

kernel void wide(global const long *x_r, global long *out_w) {
    out_w[ID] = mul_hi(x_r[ID], 77L) - x_r[ID + 1] * x_r[ID + 2] / (x_r[ID] | 1);
}

kernel void math(global float *x_rw) {
    float x = x_rw[ID];
    x_rw[ID] = native_exp(x) + rsqrt(x) + rint(x) + convert_int_rtp(x) + clamp(x, 0.0f, 1.0f) + clz(as_int(x));
}

kernel void sample(read_only image2d_t in_s, sampler_t how_s, global float4 *out_w) {
    out_w[ID] = read_imagef(in_s, how_s, convert_float2(XY));
}

kernel void inline_sampler(read_only image3d_t in_s, global float4 *out_w) {
    out_w[ID] = read_imagef(in_s, repeating, (float4)(ID * 0.1f));
}

kernel void copy_image(write_only image2d_t out_w, read_only image2d_t in_r) {
    write_imageui(out_w, XY, read_imageui(in_r, XY));
}

kernel void two_images(read_only image2d_t first_r, global int *n_a, read_only image1d_t second_r,
                       write_only image2d_array_t out_w) {
    float4 sum = read_imagef(first_r, XY) + read_imagef(second_r, atomic_inc(n_a));
    write_imagef(out_w, (int4)(XY, 1, 0), sum);
}

kernel void in_place(read_write image2d_t image_rw) {
    write_imagef(image_rw, XY, 2 * read_imagef(image_rw, XY));
}

kernel void reduce(global int *x_rw) { x_rw[ID] = sub_group_reduce_add(x_rw[ID]); }

kernel void scan(global float *x_rw) { x_rw[ID] = sub_group_scan_inclusive_max(x_rw[ID]); }

__attribute__((intel_reqd_sub_group_size(32)))
kernel void shuffle(global uint *x_rw) {
    x_rw[ID] = intel_sub_group_shuffle(x_rw[ID], ID * 3 % 32) + get_sub_group_local_id();
}

kernel void shuffle_down(global uint *x_rw) {
    x_rw[ID] = intel_sub_group_shuffle_down(x_rw[ID], 7u, 1u) + sub_group_any(x_rw[ID]);
}

kernel void block_copy(global const uint *in_r, global uint *out_w) {
    size_t start = 128 * get_group_id(0);
    intel_sub_group_block_write4(out_w + start, intel_sub_group_block_read4(in_r + start));
}

__attribute__((intel_reqd_sub_group_size(16)))
kernel void media_copy(global int *n_r, read_only image2d_t in_r, write_only image2d_t out_w) {
    int2 corner = (int2)(64 * get_group_id(0), *n_r);
    intel_sub_group_block_write2(out_w, corner, intel_sub_group_block_read2(in_r, corner));
}

kernel void histogram(global const uchar *in_r, global int *bins_a) { atomic_add(bins_a + in_r[ID], 2); }

kernel void swap(global int *lock_a, global int *out_w) { out_w[ID] = atomic_cmpxchg(lock_a, 0, ID); }

kernel void local_atomics(global int *out_w) {
    local int counts[100];
    counts[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_max(counts + ID % 7, ID);
    atomic_cmpxchg(counts + ID % 5, 0, 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    out_w[ID] = counts[get_local_id(0)];
}

__attribute__((reqd_work_group_size(16, 16, 1)))
kernel void transpose(global const float *in_r, global float *out_w) {
    local float tile[16][1024];
    tile[get_local_id(0)][get_local_id(1)] = in_r[ID];
    barrier(CLK_LOCAL_MEM_FENCE);
    out_w[ID] = tile[get_local_id(1)][get_local_id(0)];
}

kernel void private_array(global int *x_rw) {
    int table[500];
    for (int i = 0; i < 500; i++) table[i] = x_rw[i];
    x_rw[ID] = table[x_rw[ID] % 500];
}

kernel void print(global const int *x_r) { printf("value %d of %s\n", x_r[ID], "x"); }
