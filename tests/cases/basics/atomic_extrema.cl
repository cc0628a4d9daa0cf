// Atomic updates of which most change nothing. Each flag is won by exactly one work-item.

kernel void atomic_extrema(global const int *xs, global int *most, global uint *least,
                           global uint *flags)
{
    int x = xs[get_global_id(0)];
    atomic_max(&most[x & 3], x);
    atomic_min(&least[x & 3], (uint)x);
    uint flag = 1u << (x & 31);
    if ((atomic_or(&flags[0], flag) & flag) == 0)
        atomic_inc(&flags[1]);
    atomic_and(&flags[2 + (x & 1)], ~flag);
}
