// Kernels as their authors write them. Each runs as two groups of 12 over buffers of 24, and all of
// `x`, `a` and `y` are active. Those named `untaped_…` must need no tape.

#define KERNEL(name) kernel void name(global const double *x, double a, global double *y, int n)
#define i ((int)get_global_id(0))
#define me ((int)get_local_id(0))
#define sync() barrier(CLK_LOCAL_MEM_FENCE)

KERNEL(whole_group_stores_its_sum) {
    local double part[12];
    part[me] = a * x[i] * x[i];
    sync();
    double sum = 0;
    for (int k = 0; k < 12; k++) sum += part[k];
    y[get_group_id(0)] = sin(sum);
}

KERNEL(everyone_stores_one_value) {
    local double scale;
    scale = a * x[get_group_id(0)];
    sync();
    y[0] = a * x[3];
    y[1 + get_group_id(0)] = work_group_reduce_add(scale * x[i]);
}

KERNEL(each_sub_group_stores_its_sum) {
    y[12 * get_group_id(0) + get_sub_group_id()] = sub_group_reduce_add(a * sin(x[i]));
}

KERNEL(untaped_tiles_with_a_cutoff) {
    local double2 tile[12];
    double sum = 0;
    for (int base = 0; base < n / 100; base += 12) {
        sync();
        if (base + me < 29 && i != 5) tile[me] = (double2)(x[(base + me) % 24], a * x[i]);
        else tile[me] = 0.25;
        sync();
        for (int k = 0; k < 12; k++)
            if (tile[k].x > x[i]) sum += sin(tile[k].x * tile[k].y);
    }
    y[i] = sum;
}

KERNEL(untaped_tiles_and_registers) {
    local double tile[2][12];
    double sums[3] = {0};
    for (int base = 0; base < n / 1000; base++) {
        for (int row = 0; row < 2; row++) tile[row][me] = x[(base + row + i) % 24] * a;
        sync();
        for (int k = 0; k < 12; k++)
            for (int w = 0; w < 3; w++) sums[w] += tile[0][k] * tile[1][(k + w) % 12];
        sync();
    }
    y[i] = sums[0] * sums[1] + sums[2];
}

KERNEL(tiles_that_are_filled_in_part) {
    local double tile[12];
    tile[me] = a;
    double sum = 0;
    for (int round = 0; round < n / 1000; round++) {
        if (me % 3 == round) tile[me] = x[i] * (round + 1);
        sync();
        for (int k = 0; k < 12; k++) sum += sin(tile[k] * x[i]);
        sync();
    }
    y[i] = sum;
}

KERNEL(untaped_state_in_an_array) {
    double state[3] = {x[i], a, 0.5}, rate[3];
    for (int step = 0; step < 5 * me; step++) {
        for (int k = 0; k < 3; k++) {
            rate[k] = -state[k];
            for (int j = 0; j < k; j++) rate[k] += sin(state[j] * state[(k + 1) % 3]);
        }
        for (int k = 2; k >= 0; k--) state[k] += 0.03 * rate[k];
    }
    y[i] = state[0] * state[1] + state[2];
}

KERNEL(buffers_that_swap) {
    local double one[12], other[12];
    local double *from = one, *to = other;
    from[me] = x[i];
    for (int step = 0; step < 3 + get_group_id(0); step++) {
        sync();
        to[me] = sin(from[(me + 1) % 12] * a) + from[me] * from[(me + 11) % 12];
        local double *old = from;
        from = to, to = old;
    }
    y[i] = from[me];
}

KERNEL(group_iterates_until_it_converges) {
    local double values[12];
    local int changed;
    values[me] = x[i];
    do {
        sync();
        if (me == 0) changed = 0;
        double next = 0.5 * (values[me] + cos(a * values[(me + 1) % 12]));
        sync();
        if (fabs(next - values[me]) > 0.01) changed = 1;
        values[me] = next;
        sync();
    } while (changed);
    y[i] = values[me];
}

KERNEL(walking_pointers) {
    double product = 1;
    for (global const double *at = x + i % 5; at < x + 24; at += 3) product *= a + *at;
    for (uint k = 20 + me % 3; k > 2; k -= 3) product += sin(product * x[k]);
    for (long k = me; k <= 17; k += 4) product += sin(product * x[k]);
    for (size_t k = i; k < 60; k += get_global_size(0)) product *= x[k % 24];
    y[i] = product;
}

KERNEL(ways_out_of_loops) {
    double v = x[i];
    for (int s = 0;; s++) {
        v += 0.1 * sin(v * a);
        if ((s + i) % 3 == 0) continue;
        for (int t = 0; t < 4; t++) {
            v *= 1 + 0.1 * x[t];
            if (s * t == 9 + me) { y[i] = v * v; return; }
            if (s > 12) goto done;
        }
        switch (s % 4) { case 0: v = -v; case 1: v += a; break; case 3: v *= 0.5; }
    }
done:
    y[i] = y[i] * v;
}

KERNEL(search_for_a_minimum) {
    double best = INFINITY, second = INFINITY;
    for (int k = 0; k < n / 60; k++) {
        double root = sqrt(x[k % 24] * a + x[i] + k / 64.0);
        if (root < best) second = best, best = root;
        else if (root < second) second = root;
    }
    y[i] = second < 9 ? best * second : a;
}

KERNEL(infinities_that_go_unused) {
    double zero = x[i] - x[i], inverse = 1 / zero, slopes[3] = {a / zero, x[i] / a, log(zero)};
    double root = sqrt(-fabs(x[i]) - 1);
    y[i] = slopes[n / 3000] * a;
    if (n < 0) y[i] = inverse * root;
}

void add_atomically(volatile global double *to, double term) {
    union { ulong bits; double value; } old, new;
    do {
        old.value = *to;
        new.value = old.value + term;
    } while (atom_cmpxchg((volatile global ulong *)to, old.bits, new.bits) != old.bits);
}

KERNEL(additions_by_compare_and_swap) {
    add_atomically(y + i % 3, a * x[i]);
    volatile global ulong *to = (volatile global ulong *)y + 5;
    ulong seen = *to, expected;
    do {
        expected = seen;
        seen = atom_cmpxchg(to, expected, as_ulong(as_double(expected) + x[i] * x[i]));
    } while (seen != expected);
}

typedef struct { long id; double mass; } Body;

KERNEL(structs_with_integers) {
    local Body bodies[12];
    bodies[me] = (Body){i, a * x[i]};
    sync();
    Body other = bodies[(me + 5) % 12];
    sync();
    other.mass *= other.mass;
    other.id += bodies[me].id;
    bodies[me] = other;
    sync();
    y[i] = bodies[0].mass * bodies[11 - me].id;
}

KERNEL(sorting_in_private_memory) {
    double window[5];
    for (int k = 0; k < 5; k++) {
        double value = x[(i + 3 * k) % 24] * a;
        int at = k;
        for (; at > 0 && window[at - 1] > value; at--) window[at] = window[at - 1];
        window[at] = value;
    }
    y[i] = window[2] * window[me % 5];
}

KERNEL(vector_builtins) {
    double4 v = vload4(i % 6, x), w = (double4)(a, v.zx, 0.3);
    double4 whole, cosine, sine = sincos(v, &cosine);
    int4 exponent;
    v = mix(v, w, 0.3) + clamp(v * w, -0.2, 0.3) + smoothstep(-1.0, 1.0, w) * sign(v) + fract(3.1 * v, &whole);
    v += cross(v, w) + normalize(w) * distance(v, w) + select(sine, cosine, v > w) + frexp(w, &exponent);
    v += shuffle(v, (ulong4)(me, 1, 0, 2)) * modf(v, &whole) + fmin(v, w) + copysign(v, w) + maxmag(v, w);
    v[me & 3] *= degrees(a) + mad(a, a, v.y) + remainder(v.x, a);
    y[i] = dot(v, w) + (v > 0 ? v : -w).z;
}

KERNEL(copies_by_the_group) {
    local double tile[12];
    event_t done = async_work_group_copy(tile, x + 12 * get_group_id(0), 12, 0);
    wait_group_events(1, &done);
    double value = tile[11 - me] * tile[me] * a;
    sync();
    tile[me] = value;
    sync();
    done = async_work_group_copy(y + 12 * get_group_id(0), tile, 12, 0);
    wait_group_events(1, &done);
}

KERNEL(exchange_through_global_memory) {
    int base = i - me;
    y[i] *= x[i];
    for (int reach = 1; reach < 12; reach *= 2) {
        barrier(CLK_GLOBAL_MEM_FENCE);
        double other = me >= reach ? y[base + me - reach] : a;
        barrier(CLK_GLOBAL_MEM_FENCE);
        y[i] = sin(y[i] * other) + other;
    }
}

KERNEL(softmax_of_a_group) {
    double logit = me == 7 ? -INFINITY : a * x[i];
    double weight = exp(logit - work_group_reduce_max(logit));
    y[i] = weight / work_group_reduce_add(weight);
}

KERNEL(histogram_in_local_memory) {
    local atomic_double bins[4];
    if (me < 4) atomic_init(bins + me, a);
    sync();
    atomic_fetch_add_explicit(bins + i * i % 4, x[i] * x[i], memory_order_relaxed);
    sync();
    y[i] = sin(atomic_load_explicit(bins + me % 4, memory_order_relaxed));
}

KERNEL(scans_of_every_kind) {
    double v = a + x[i];
    y[i] = work_group_scan_inclusive_max(v) + fmin(work_group_scan_exclusive_min(v), 9.0) * v
        + sub_group_non_uniform_scan_inclusive_mul(v) * sub_group_non_uniform_scan_exclusive_mul(v);
}

KERNEL(signs_as_bits) {
    double v = a * x[i];
    y[i] = as_double(as_long(v) & LONG_MAX) + as_double(as_long(v) ^ LONG_MIN) * x[i];
}

KERNEL(untaped_tiles_in_two_loops) {
    local double tile[12];
    double sum = 0;
    for (int outer = 0; outer < n / 1500; outer++) {
        for (int round = outer; round < n / 1000; round++) {
            if (me < 5) tile[me] = sin(a * x[i] * round);
            sync();
            for (int k = 0; k < 5; k++) sum += 0.1 * tile[k] * tile[(k + me) % 5];
            sync();
        }
        sum += sin(x[outer]);
    }
    y[i] = sum;
}

KERNEL(stores_by_work_items_that_ids_do_not_show) {
    double sum = work_group_reduce_add(a * x[i] * x[i]);
    if (sum > 0) y[get_group_id(0)] = log(sum);
    if (i < 20) y[2 + i / get_local_size(0)] = sin(sum);
    y[4 + i - me] = sum * sum;
    int clamped = min(i, 3);
    y[5 + clamped] = x[clamped] * x[clamped];
}

KERNEL(not_a_number_that_is_overwritten) {
    y[i] = sqrt(x[i]) * a;
    if (isnan(y[i])) y[i] = x[i];
    double sum = work_group_reduce_add(sqrt(x[i] - 2));
    y[i] += sum > 0 ? sum : 0;
}
