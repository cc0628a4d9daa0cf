// Samples a tiled picture between its texels, and writes the colours to an image of floats.
kernel void bilinear(image2d_t picture, sampler_t how, float2 step, write_only image2d_t out) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, read_imagef(picture, how, convert_float2(at) * step - 1));
}
