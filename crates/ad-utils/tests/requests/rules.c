/* The user's rules, inactive functions and allocators. */
#include "expect.h"

#define OPAQUE __attribute__((noinline, optnone))

/* The rules are deliberately not the true derivatives, to show that they are used. */
OPAQUE double rough(double x) { return x * x; }
static Taped rough_augmented(double x) { return (Taped){(void *)7, x * x}; }
static double rough_reverse(double x, double seed, void *tape) { return seed * x * (long)tape; }
static double rough_forward(double x, double dx) { return 11 * dx; }
void *__enzyme_register_gradient_rough[] = {rough, rough_augmented, rough_reverse};
void *__enzyme_register_derivative_rough[] = {rough, rough_forward};

OPAQUE void twice(double *to, const double *from) { *to = 2 * *from; }
static void *twice_augmented(double *to, double *d_to, const double *from, double *d_from) { *to = 2 * *from; return 0; }
static void twice_reverse(double *to, double *d_to, const double *from, double *d_from, void *tape) { *d_from += 5 * *d_to, *d_to = 0; }
void *__enzyme_register_gradient_twice[] = {twice, twice_augmented, twice_reverse};

OPAQUE double ignored(double x) { return x; }
void *__enzyme_inactivefn = ignored;
OPAQUE __attribute__((annotate("enzyme_inactive"))) double annotated(double x) { return x; }
OPAQUE double my_log1p(double x) { return x; }
void *__enzyme_function_like[] = {my_log1p, "log1p"};

static int blocks;
OPAQUE void *acquire(int tag, long bytes) { return blocks++, malloc(bytes); }
OPAQUE void give_back(int tag, void *block) { blocks--, free(block); }
void *__enzyme_allocation_like[] = {acquire, (void *)1, "0,-1", give_back};

static double use_rough(double x) { return rough(x) * x; }
static double use_twice(double x) { double y; twice(&y, &x); return y * y; }
static double use_others(double x) { return x * ignored(x) + annotated(x) + my_log1p(x); }

static double use_blocks(double x, int i) {
    double *block = acquire(1, 2 * sizeof *block);
    block[0] = x, block[1] = x * x;
    double y = block[i] * x;
    give_back(1, block);
    return y;
}

int main(void) {
    EXPECT(__enzyme_autodiff(use_rough, 3.0), 7 * 9 + 9);
    EXPECT(__enzyme_fwddiff(use_rough, 3.0, 1.0), 33 + 9);
    EXPECT(__enzyme_autodiff(use_twice, 3.0), 60);
    EXPECT(__enzyme_autodiff(use_others, 3.0), 3.25);
    EXPECT(__enzyme_autodiff(use_blocks, 3.0, 1), 27);
    EXPECT(__enzyme_fwddiff(use_blocks, 3.0, 1.0, 1), 27);
    EXPECT(blocks, 0);
}
