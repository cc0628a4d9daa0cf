/* Enzyme's entry points, and a check that ends the program with the failing line. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

extern int enzyme_dup, enzyme_dupv, enzyme_dupnoneed, enzyme_const, enzyme_out, enzyme_width,
    enzyme_primal_return, enzyme_strong_zero, enzyme_runtime_activity, enzyme_allocated,
    enzyme_tape, enzyme_nofree, enzyme_vector, enzyme_scalar, enzyme_buffer;
typedef struct { double a, b; } Two;
typedef struct { double a, b, c; } Three;
typedef struct { void *tape; double value; } Taped;
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
Two __enzyme_autodiff2(void *, ...), __enzyme_fwddiff2(void *, ...);
Three __enzyme_autodiff3(void *, ...), __enzyme_fwddiff3(void *, ...);
Taped __enzyme_augmentfwd(void *, ...);
double __enzyme_reverse(void *, ...), __enzyme_fwdsplit(void *, ...);

#define EXPECT(value, wanted)                                                \
    do {                                                                     \
        double got = (value), want = (wanted);                               \
        if (!(fabs(got - want) <= 1e-6 * fabs(want)) && got != want) {       \
            printf("line %d: %.10g is not %.10g\n", __LINE__, got, want);    \
            exit(1);                                                         \
        }                                                                    \
    } while (0)
