// Short vectors from any index. An index below zero is skipped, and must not be followed.

kernel void gathered_vectors(global const int *indices, global const int *table, global uint *out)
{
    int i = get_global_id(0), at = indices[i];
    if (at < 0)
        return;
    int4 four = ((global const int4 *)table)[at];
    int3 three = vload3(at, table);
    int2 two = ((global const int2 *)table)[at];
    short4 halves = ((global const short4 *)table)[at];
    long2 longs = ((global const long2 *)table)[at];
    int sum = four.x + 2 * four.y + 3 * four.z + 5 * four.w + 7 * three.x + 11 * three.y;
    sum += 13 * three.z + 17 * two.x + 19 * two.y + 23 * halves.x + 29 * halves.z + halves.w;
    sum += 31 * (int)longs.x + 37 * (int)(longs.y >> 32);
    // Enough work that the kernel is worth vectorizing.
    uint mixed = sum;
    for (int round = 0; round < indices[0]; round++)
        mixed = mixed * 3 + (mixed >> 7);
    out[i] = mixed;
}
