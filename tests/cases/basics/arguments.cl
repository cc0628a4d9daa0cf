// Arguments of every size, a null pointer, and local memory of odd and of well-aligned types.
kernel void arguments(char tiny, ushort small, long big, double real, float3 three, uchar16 many,
                      global const int *absent, local uchar *bytes, local long16 *wide,
                      global double *out) {
    size_t i = get_global_id(0), me = get_local_id(0);
    bytes[me] = 10 * me;
    wide[me] = (long16)(100 * i);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = tiny + small + big + real + (three.x + three.y + three.z) + many[i] +
             bytes[2 - me] + wide[me].sf + (absent ? *absent : 0);
}
