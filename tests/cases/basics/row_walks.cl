// Each work-item walks along a row of its own: forwards, backwards from its end, and with an
// unsigned index that wraps.

kernel void row_walks(global const int *rows, int n, global int *out)
{
    int i = get_global_id(0), sum = 0;
    for (int j = 0; j < n; j++)
        sum += rows[i * n + j] * j;
    for (int j = -1; j >= -n; j--)
        sum ^= rows[(i + 1) * n + j] + j;
    for (uint j = 1; j <= n; j++)
        sum += rows[(uint)(i + 1) * n + -j] & j;
    out[i] = sum;
}
