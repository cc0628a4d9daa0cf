/* Checks functions that another compiler made against finite differences. */
int check(double (*)(double *, int), void (*)(double *, double *, int),
          double (*)(double *, double *, int), double);
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);

#define DERIVE(f)                                                                                \
    static void f##_gradient(double *x, double *dx, int n) { __enzyme_autodiff(f, x, dx, n); }   \
    static double f##_tangent(double *x, double *dx, int n) { return __enzyme_fwddiff(f, x, dx, n); }
#define CHECK(f) check(f, f##_gradient, f##_tangent, 1e-5)

#ifdef FORTRAN
double intrinsics(double *, int), blas(double *, int);
DERIVE(intrinsics)
DERIVE(blas)
int main0(void) { return CHECK(intrinsics) || CHECK(blas); }
#else
/* As much of Julia's arrays, tasks and runtime as code that allocates nothing uses. */
typedef struct { long length; double *data; } Memory;
typedef struct { double *data; Memory *memory; long length; } Vector;
typedef struct { Vector *first; double product; Vector *second; } Tuple;
static void *thread[8] = {[2] = thread}, *task[64] = {[22] = thread};
__attribute__((annotate("enzyme_inactive"))) void *stack(void) { return task + 20; }

double recurrence(void *, Vector *, int);
void pair(Tuple *, Vector **, void *, Vector *, Vector *);

static double wrapped(double *x, int n) {
    Memory memory = {n, x};
    Vector vector = {x, &memory, n}, *roots[2];
    Tuple tuple;
    double sum = recurrence(stack(), &vector, n);
    pair(&tuple, roots, stack(), &vector, &vector);
    return sum + tuple.product * roots[1]->data[3];
}
DERIVE(wrapped)
int main0(void) { return CHECK(wrapped); }
#endif
