/* The launcher that all kernels share. It needs GCC or clang, and only the C library. With
 * -fopenmp, a launch uses all cores. */
#ifndef KERNELSMITH_LAUNCHER_1
#define KERNELSMITH_LAUNCHER_1

#include <cpuid.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <xmmintrin.h>

/* What to run. Whatever is left at zero takes its default. */
typedef struct ks_launch {
    /* The size of the range. It has as many axes as there are sizes before the first zero. */
    uint64_t global[3];
    /* The size of a work-group. By default the launcher chooses. */
    uint64_t local[3];
    /* The first global id. */
    uint64_t offset[3];
    /* For a thread pool of your own: run share number `part` of `parts` of the work-groups. */
    uint64_t part, parts;
    /* The instruction set, such as "AVX2". By default it is the best that this machine has. */
    const char *isa;
    /* Where to leave the name of the instruction set that ran. */
    const char **isa_used;
    /* After KS_FAULT, where to leave the fault's file and line. */
    const char **fault;
} ks_launch;

typedef enum ks_status {
    KS_OK,
    /* The range is empty or too large, or its work-groups do not suit the kernel. */
    KS_BAD_RANGE,
    /* The object has no code that this machine can run, or none of the name asked for. */
    KS_NO_ISA,
    KS_OUT_OF_MEMORY,
    /* Checked code caught a bad access. The other work-items have run. */
    KS_FAULT
} ks_status;

/* The rest is the launcher's own business. */

typedef struct ks_grid {
    uint64_t work_dim, offset[3], global[3], local[3], groups[3], memory_bytes;
} ks_grid;

typedef void ks_entry(const uint64_t *slots, const ks_grid *grid, unsigned char *memory,
                      uint64_t first_group, uint64_t end_group);

typedef struct ks_variant {
    const char *isa;
    int level;
    ks_entry *entry;
    uint64_t lanes, fixed_bytes, chunk_bytes;
} ks_variant;

enum { KS_OBSERVES_GROUPS = 1, KS_UNIFORM_GROUPS = 2, KS_SMALL_IDS = 4, KS_FLUSH_DENORMALS = 8 };

typedef struct ks_kernel {
    const ks_variant *variants;
    size_t variant_count;
    const char *const *faults;
    size_t fault_count;
    int flags;
    uint64_t required_local[3], row_multiple, max_group_items, max_local_bytes;
    /* Needed once, for each group, and for each work-item. */
    uint64_t scratch[3];
} ks_kernel;

typedef struct ks_arg {
    int kind;
    const void *address;
    uint64_t size;
} ks_arg;

enum { KS_END, KS_VALUE, KS_BUFFER, KS_LOCAL, KS_NUMBER, KS_FAULTS, KS_SCRATCH };
enum { KS_ALIGN = 128, KS_PADDING = 4096, KS_GROUP_ITEMS = 256, KS_TILE_ITEMS = 1024 };
enum { KS_BATCHES = 256, KS_MXCSR_FLUSH = 0x8040 };

static inline uint64_t ks_min(uint64_t a, uint64_t b) { return a < b ? a : b; }

/* The arithmetic of scratch sizes, which stays between 0 and INT32_MAX. */
static inline uint64_t ks_count(int64_t n) { return n < 0 ? 0 : ks_min((uint64_t)n, INT32_MAX); }

static inline uint64_t ks_max(uint64_t a, uint64_t b) { return a < b ? b : a; }

static inline uint64_t ks_round(uint64_t bytes) {
    return (bytes + KS_ALIGN - 1) / KS_ALIGN * KS_ALIGN;
}

static inline unsigned char *ks_aligned(void *block) {
    return (unsigned char *)block + (-(uintptr_t)block & (KS_ALIGN - 1));
}

static inline int ks_has(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* 0 is x86-64, then come SSE4.2, AVX, AVX2, FMA and AVX-512. The system must save the registers. */
static inline int ks_detect_level(void) {
    unsigned a, b, d, basic = 0, amd = 0, extended = 0, saved = 0;
    __get_cpuid(1, &a, &b, &basic, &d);
    __get_cpuid(0x80000001, &a, &b, &amd, &d);
    __get_cpuid_count(7, 0, &a, &extended, &b, &d);
    if (basic & bit_OSXSAVE) __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));

    if (!ks_has(basic, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT) ||
        !ks_has(basic, bit_CMPXCHG16B) || !ks_has(amd, bit_LAHF_LM))
        return 0;
    if (!ks_has(basic, bit_AVX) || !ks_has(saved, 0x06)) return 1;
    if (!ks_has(extended, bit_AVX2 | bit_BMI | bit_BMI2) || !ks_has(basic, bit_F16C | bit_MOVBE) ||
        !ks_has(amd, bit_LZCNT))
        return 2;
    if (!ks_has(basic, bit_FMA)) return 3;
    if (!ks_has(extended, bit_AVX512F | bit_AVX512CD | bit_AVX512BW | bit_AVX512DQ) ||
        !ks_has(extended, bit_AVX512VL) || !ks_has(saved, 0xe6))
        return 4;
    return 5;
}

/* Asks only once, since a virtual machine takes microseconds to answer. Define KS_MAX_LEVEL to act
 * as an older machine. */
static inline int ks_machine_level(void) {
    static int known = -1;
    int level = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (level < 0) __atomic_store_n(&known, level = ks_detect_level(), __ATOMIC_RELAXED);
#ifdef KS_MAX_LEVEL
    if (level > KS_MAX_LEVEL) level = KS_MAX_LEVEL;
#endif
    return level;
}

static inline const ks_variant *ks_choose(const ks_kernel *kernel, const char *isa) {
    for (size_t i = 0; i < kernel->variant_count; i++) {
        const ks_variant *variant = &kernel->variants[i];
        if (variant->level <= ks_machine_level() && (!isa || !strcmp(isa, variant->isa)))
            return variant;
    }
    return NULL;
}

/* Cuts the range into groups, or returns 0 if the kernel cannot take it. */
static inline int ks_plan(const ks_kernel *kernel, const ks_launch *launch, ks_grid *grid) {
    const uint64_t id_limit = kernel->flags & KS_SMALL_IDS ? INT32_MAX : UINT64_MAX;
    uint64_t items_left = (uint64_t)1 << 48, group_left = kernel->max_group_items;
    uint64_t group_room = KS_GROUP_ITEMS, tile_room = KS_TILE_ITEMS;
    grid->work_dim = 0;
    while (grid->work_dim < 3 && launch->global[grid->work_dim]) grid->work_dim++;

    for (uint64_t axis = 0; axis < 3; axis++) {
        const int used = axis < grid->work_dim;
        const uint64_t global = used ? launch->global[axis] : 1, offset = launch->offset[axis];
        const uint64_t required = kernel->required_local[axis];
        uint64_t local = launch->local[axis] ? launch->local[axis] : required;
        if (!used && (axis == 0 || launch->global[axis] || offset || local > 1)) return 0;
        if (global > items_left || global > id_limit || offset > id_limit - global) return 0;
        if (!local)
            for (local = ks_min(group_room, global); global % local;) local--;
        if (local > group_left || (required && local != required)) return 0;
        if (kernel->flags & KS_UNIFORM_GROUPS && global % local) return 0;
        items_left /= global;
        group_left /= local;
        group_room = group_room > local ? group_room / local : 1;
        /* A kernel that cannot tell its group gets long rows, which fill vectors. */
        if (!(kernel->flags & KS_OBSERVES_GROUPS)) {
            local = ks_min(tile_room, global);
            tile_room /= local;
        }
        grid->offset[axis] = offset;
        grid->global[axis] = global;
        grid->local[axis] = local;
        grid->groups[axis] = (global + local - 1) / local;
    }
    return (grid->global[0] | grid->local[0]) % kernel->row_multiple == 0;
}

/* The bytes that an argument takes up in the launch's own memory. */
static inline uint64_t ks_room(const ks_kernel *kernel, const ks_grid *grid, const ks_arg *arg) {
    const uint64_t too_much = (uint64_t)1 << 47;
    const uint64_t groups = grid->groups[0] * grid->groups[1] * grid->groups[2];
    const uint64_t items = grid->local[0] * grid->local[1] * grid->local[2];
    const uint64_t per_group = kernel->scratch[1] + kernel->scratch[2] * items;
    switch (arg->kind) {
    case KS_VALUE: return ks_round(arg->size);
    case KS_NUMBER: return KS_ALIGN;
    case KS_FAULTS: return ks_round(8 * kernel->fault_count);
    case KS_SCRATCH:
        if (per_group > too_much / groups) return too_much;
        return ks_round(kernel->scratch[0] + per_group * groups);
    default: return 0;
    }
}

/* The first of the groups that make up share number `part` of `parts`. */
static inline uint64_t ks_share(uint64_t groups, uint64_t part, uint64_t parts) {
    return groups / parts * part + ks_min(part, groups % parts);
}

/* Runs the groups from `first` up to `end`, or returns 0 for want of memory. */
static inline int ks_work(const ks_kernel *kernel, ks_entry *entry, const uint64_t *slots,
                          const ks_grid *grid, uint64_t first, uint64_t end) {
    const uint64_t batches = ks_min(end - first, KS_BATCHES);
    uint64_t next = 0;
#ifdef _OPENMP
#pragma omp parallel if (batches > 1)
#endif
    {
        /* A thread without memory leaves the work to the others. */
        void *block = malloc(grid->memory_bytes + KS_ALIGN);
        const unsigned control = _mm_getcsr();
        uint64_t batch;
        if (kernel->flags & KS_FLUSH_DENORMALS) _mm_setcsr(control | KS_MXCSR_FLUSH);
        while (block && (batch = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED)) < batches)
            entry(slots, grid, ks_aligned(block), first + ks_share(end - first, batch, batches),
                  first + ks_share(end - first, batch + 1, batches));
        _mm_setcsr(control);
        /* Streaming stores must be seen by whoever waits for this thread. */
        _mm_sfence();
        free(block);
    }
    return next >= batches;
}

static inline ks_status ks_run(const ks_kernel *kernel, const ks_launch *launch, const ks_arg *args,
                               uint64_t *slots) {
    const ks_variant *variant = ks_choose(kernel, launch->isa);
    const uint64_t parts = launch->parts ? launch->parts : 1;
    ks_grid grid;
    if (!variant) return KS_NO_ISA;
    if (launch->isa_used) *launch->isa_used = variant->isa;
    if (launch->part >= parts || !ks_plan(kernel, launch, &grid)) return KS_BAD_RANGE;

    const uint64_t chunks = (grid.local[0] + variant->lanes - 1) / variant->lanes;
    uint64_t bytes = KS_ALIGN;
    grid.memory_bytes = ks_round(variant->fixed_bytes +
                                 variant->chunk_bytes * chunks * grid.local[1] * grid.local[2]);
    for (const ks_arg *arg = args; arg->kind != KS_END; arg++) {
        if (arg->kind == KS_LOCAL && arg->size > kernel->max_local_bytes) return KS_OUT_OF_MEMORY;
        /* The work-groups share their scratch memory, so one call must run them all. */
        if (arg->kind == KS_SCRATCH && parts > 1) return KS_BAD_RANGE;
        bytes += ks_room(kernel, &grid, arg);
    }
    void *block = calloc(1, bytes);
    if (!block) return KS_OUT_OF_MEMORY;

    unsigned char *place = ks_aligned(block);
    const unsigned char *faults = NULL;
    for (const ks_arg *arg = args; arg->kind != KS_END; arg++) {
        uint64_t *slot = &slots[arg - args];
        *slot = (uintptr_t)(arg->kind == KS_BUFFER ? arg->address : place);
        if (arg->kind == KS_VALUE && arg->size) memcpy(place, arg->address, arg->size);
        if (arg->kind == KS_NUMBER) memcpy(place, &arg->size, sizeof arg->size);
        if (arg->kind == KS_FAULTS) faults = place;
        if (arg->kind == KS_LOCAL) {
            *slot = grid.memory_bytes;
            grid.memory_bytes += ks_round(arg->size);
        }
        place += ks_room(kernel, &grid, arg);
    }
    grid.memory_bytes += KS_PADDING;

    const uint64_t groups = grid.groups[0] * grid.groups[1] * grid.groups[2];
    const uint64_t first = ks_share(groups, launch->part, parts);
    const uint64_t end = ks_share(groups, launch->part + 1, parts);
    ks_status status =
        ks_work(kernel, variant->entry, slots, &grid, first, end) ? KS_OK : KS_OUT_OF_MEMORY;
    /* A fault sets the lowest bit of its site's word. */
    for (size_t site = 0; faults && status == KS_OK && site < kernel->fault_count; site++) {
        if (!faults[8 * site]) continue;
        if (launch->fault) *launch->fault = kernel->faults[site];
        status = KS_FAULT;
    }
    free(block);
    return status;
}

#endif
