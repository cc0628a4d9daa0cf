// Subnormal operands and results are kept unless a build option says otherwise.
kernel void subnormals(float factor, global float *xs) {
    xs[get_global_id(0)] *= factor;
}
