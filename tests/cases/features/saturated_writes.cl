// Doubles an image of small integers in place, which saturates.
kernel void saturated_writes(read_write image1d_array_t rows) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagei(rows, at, 2 * read_imagei(rows, at));
}
