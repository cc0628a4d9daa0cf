/* Checks every BLAS rule in one convention and precision, over random sizes, strides and flags.
 *
 * A call maps a state, made of two scalars, a result and three arrays, to another. Its tangent in a
 * random direction must match finite differences in every element, the gaps between rows included,
 * and its adjoint must be the transpose of that. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef SINGLE
typedef float Real;
#define LETTER s
#define CAPITAL S
static const double STEP = 1e-2, TOLERANCE = 3e-3;
#else
typedef double Real;
#define LETTER d
#define CAPITAL D
static const double STEP = 1e-5, TOLERANCE = 1e-7;
#endif
#ifdef WIDE
typedef long Int;
#else
typedef int Int;
#endif
#define JOIN_(a, b, c, d) a##b##c##d
#define JOIN(a, b, c, d) JOIN_(a, b, c, d)

#if defined FORTRAN
#define NAME(name) JOIN(, LETTER, name, SUFFIX)
typedef const char *Flag;
typedef const Int *Size;
typedef const Real *Scalar;
typedef char FlagValue;
#define PASS(field) &c->field
#define SCALAR(i) &s[i]
#define FIRST_1
#define FIRST_2
#define START_1
#define START_2
#elif defined CUBLAS
#define NAME(name) JOIN(cublas, CAPITAL, name, _v2)
#define SCALAR(i) &s[i]
typedef const Real *Scalar;
#define FIRST_1 void *,
#define FIRST_2 void *,
#define START_1 c->handle,
#define START_2 c->handle,
#else
#define NAME(name) JOIN(cblas_, LETTER, name, )
#define SCALAR(i) s[i]
typedef Real Scalar;
#define FIRST_1
#define FIRST_2 int,
#define START_1
#define START_2 c->layout,
#endif
#ifndef FORTRAN
typedef int Flag, FlagValue;
typedef Int Size;
#define PASS(field) c->field
#endif

#define ARRAY Real *, Size
#ifdef CUBLAS
typedef int Status;
int NAME(dot)(void *, Size, ARRAY, ARRAY, Real *), NAME(nrm2)(void *, Size, ARRAY, Real *),
    NAME(asum)(void *, Size, ARRAY, Real *),
    NAME(trmm)(void *, Flag, Flag, Flag, Flag, Size, Size, Scalar, ARRAY, ARRAY, ARRAY);
#define REDUCE(name, ...) NAME(name)(c->handle, __VA_ARGS__, &s[2])
/* The stand-in's device memory is the host's, at addresses that the host cannot use. */
#define DEVICE(pointer) ((Real *)((unsigned long)(pointer) ^ 1ul << 62))
#else
typedef void Status;
Real NAME(dot)(Size, ARRAY, ARRAY), NAME(nrm2)(Size, ARRAY), NAME(asum)(Size, ARRAY);
void NAME(trmm)(FIRST_2 Flag, Flag, Flag, Flag, Size, Size, Scalar, ARRAY, ARRAY);
#define REDUCE(name, ...) s[2] = NAME(name)(__VA_ARGS__)
#define DEVICE(pointer) (pointer)
#endif
Status NAME(axpy)(FIRST_1 Size, Scalar, ARRAY, ARRAY), NAME(scal)(FIRST_1 Size, Scalar, ARRAY),
    NAME(copy)(FIRST_1 Size, ARRAY, ARRAY),
    NAME(gemv)(FIRST_2 Flag, Size, Size, Scalar, ARRAY, ARRAY, Scalar, ARRAY),
    NAME(ger)(FIRST_2 Size, Size, Scalar, ARRAY, ARRAY, ARRAY),
    NAME(symv)(FIRST_2 Flag, Size, Scalar, ARRAY, ARRAY, Scalar, ARRAY),
    NAME(spmv)(FIRST_2 Flag, Size, Scalar, Real *, ARRAY, Scalar, ARRAY),
    NAME(trmv)(FIRST_2 Flag, Flag, Flag, Size, ARRAY, ARRAY),
    NAME(trsv)(FIRST_2 Flag, Flag, Flag, Size, ARRAY, ARRAY),
    NAME(gemm)(FIRST_2 Flag, Flag, Size, Size, Size, Scalar, ARRAY, ARRAY, Scalar, ARRAY),
    NAME(symm)(FIRST_2 Flag, Flag, Size, Size, Scalar, ARRAY, ARRAY, Scalar, ARRAY),
    NAME(syrk)(FIRST_2 Flag, Flag, Size, Size, Scalar, ARRAY, Scalar, ARRAY),
    NAME(syr2)(FIRST_2 Flag, Size, Scalar, ARRAY, ARRAY, ARRAY),
    NAME(spr2)(FIRST_2 Flag, Size, Scalar, ARRAY, ARRAY, Real *),
    NAME(syr2k)(FIRST_2 Flag, Flag, Size, Size, Scalar, ARRAY, ARRAY, Scalar, ARRAY),
    NAME(trsm)(FIRST_2 Flag, Flag, Flag, Flag, Size, Size, Scalar, ARRAY, ARRAY);
#ifdef FORTRAN
void NAME(lacpy)(Flag, Size, Size, ARRAY, ARRAY, size_t), NAME(potrf)(Flag, Size, ARRAY, Int *, size_t);
#else
#define LAPACKE(name) JOIN(LAPACKE_, LETTER, name, )
int LAPACKE(lacpy)(int, char, Size, Size, ARRAY, ARRAY), LAPACKE(potrf)(int, char, Size, ARRAY);
#endif

#define ROUTINES(X) \
    X(dot) X(nrm2) X(asum) X(axpy) X(scal) X(copy) X(gemv) X(ger) X(symv) X(spmv) X(trmv) X(trsv) \
    X(syr2) X(spr2) X(gemm) X(symm) X(syrk) X(syr2k) X(trmm) X(trsm) X(lacpy) X(potrf)
#define ENUMERATOR(name) name,
#define STRING(name) #name,
enum { ROUTINES(ENUMERATOR) COUNT };
static const char *names[] = {ROUTINES(STRING)};

enum { SIDE = 6, LENGTH = 64 };
typedef struct {
    int routine, layout, separate;
    Int m, n, k, lda, ldb, ldc, inca, incb, incc, all, one;
    FlagValue side, uplo, trans, transb, diag;
    char letter, part;
    void *handle;
} Case;
typedef struct { Real of[4][LENGTH]; } State;

#define MATRIX(name) name, PASS(ld##name)
#define VECTOR(name) name, PASS(inc##name)
#define TRIANGLE PASS(uplo), PASS(trans), PASS(diag)

static void call(const Case *c, Real *restrict s, Real *restrict a, Real *restrict b, Real *restrict out) {
#define OUT_MATRIX out, PASS(ldc)
#define OUT_VECTOR out, PASS(incc)
    switch (c->routine) {
    case dot: REDUCE(dot, PASS(n), VECTOR(a), VECTOR(b)); break;
    case nrm2: REDUCE(nrm2, PASS(n), VECTOR(a)); break;
    case asum: REDUCE(asum, PASS(n), VECTOR(a)); break;
    case axpy: NAME(axpy)(START_1 PASS(n), SCALAR(0), VECTOR(a), OUT_VECTOR); break;
    case scal: NAME(scal)(START_1 PASS(n), SCALAR(0), OUT_VECTOR); break;
    case copy: NAME(copy)(START_1 PASS(n), VECTOR(a), OUT_VECTOR); break;
    case gemv: NAME(gemv)(START_2 PASS(trans), PASS(m), PASS(n), SCALAR(0), MATRIX(a), VECTOR(b), SCALAR(1), OUT_VECTOR); break;
    case ger: NAME(ger)(START_2 PASS(m), PASS(n), SCALAR(0), VECTOR(a), VECTOR(b), OUT_MATRIX); break;
    case symv: NAME(symv)(START_2 PASS(uplo), PASS(n), SCALAR(0), MATRIX(a), VECTOR(b), SCALAR(1), OUT_VECTOR); break;
    case spmv: NAME(spmv)(START_2 PASS(uplo), PASS(n), SCALAR(0), a, VECTOR(b), SCALAR(1), OUT_VECTOR); break;
    case trmv: NAME(trmv)(START_2 TRIANGLE, PASS(n), MATRIX(a), OUT_VECTOR); break;
    case trsv: NAME(trsv)(START_2 TRIANGLE, PASS(n), MATRIX(a), OUT_VECTOR); break;
    case gemm: NAME(gemm)(START_2 PASS(trans), PASS(transb), PASS(m), PASS(n), PASS(k), SCALAR(0), MATRIX(a), MATRIX(b), SCALAR(1), OUT_MATRIX); break;
    case symm: NAME(symm)(START_2 PASS(side), PASS(uplo), PASS(m), PASS(n), SCALAR(0), MATRIX(a), MATRIX(b), SCALAR(1), OUT_MATRIX); break;
    case syrk: NAME(syrk)(START_2 PASS(uplo), PASS(trans), PASS(n), PASS(k), SCALAR(0), MATRIX(a), SCALAR(1), OUT_MATRIX); break;
    case syr2: NAME(syr2)(START_2 PASS(uplo), PASS(n), SCALAR(0), VECTOR(a), VECTOR(b), OUT_MATRIX); break;
    case spr2: NAME(spr2)(START_2 PASS(uplo), PASS(n), SCALAR(0), VECTOR(a), VECTOR(b), out); break;
    case syr2k: NAME(syr2k)(START_2 PASS(uplo), PASS(trans), PASS(n), PASS(k), SCALAR(0), MATRIX(a), MATRIX(b), SCALAR(1), OUT_MATRIX); break;
    case trsm: NAME(trsm)(START_2 PASS(side), TRIANGLE, PASS(m), PASS(n), SCALAR(0), MATRIX(a), OUT_MATRIX); break;
#ifdef CUBLAS
    case trmm: NAME(trmm)(START_2 PASS(side), TRIANGLE, PASS(m), PASS(n), SCALAR(0), MATRIX(a), c->separate ? b : out, c->separate ? c->ldb : c->ldc, OUT_MATRIX); break;
#else
    case trmm: NAME(trmm)(START_2 PASS(side), TRIANGLE, PASS(m), PASS(n), SCALAR(0), MATRIX(a), OUT_MATRIX); break;
#ifdef FORTRAN
    case lacpy: NAME(lacpy)(&c->part, PASS(m), PASS(n), MATRIX(a), OUT_MATRIX, 1); break;
    case potrf: { Int info; NAME(potrf)(&c->letter, PASS(n), OUT_MATRIX, &info, 1); break; }
#else
    case lacpy: LAPACKE(lacpy)(c->layout, c->part, c->m, c->n, MATRIX(a), OUT_MATRIX); break;
    case potrf: LAPACKE(potrf)(c->layout, c->letter, c->n, OUT_MATRIX); break;
#endif
#endif
    }
}

/* The same, after which nothing that the call read or wrote is as it was. */
static void spoiling(const Case *c, Real *s, Real *a, Real *b, Real *out) {
    call(c, s, a, b, out);
    s[3] = s[0] = s[1] = -0.5;
    NAME(scal)(START_1 PASS(all), SCALAR(3), a, PASS(one));
    NAME(scal)(START_1 PASS(all), SCALAR(3), out, PASS(one));
#ifndef CUBLAS
    for (int i = 0; i < c->all; i++) b[i] *= b[i];
#endif
}

extern int enzyme_const, enzyme_width, enzyme_runtime_activity;
void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);

static int below(int limit) { return rand() % limit; }
static Real nonzero(void) { return (0.1 + 0.4 * rand() / RAND_MAX) * (below(2) ? 1 : -1); }

static void fill(State *state) {
    for (int i = 0; i < 4 * LENGTH; i++) state->of[i / LENGTH][i % LENGTH] = nonzero();
}

static FlagValue flag(const char *letters, int cblas) {
    int which = below(strlen(letters));
#if defined FORTRAN
    return letters[which] | below(2) << 5;
#elif defined CUBLAS
    return cblas == 121 ? 1 - which : which;
#else
    return cblas + which;
#endif
}

static Int increment(void) { return (1 + below(3)) * (below(3) ? 1 : -1); }

static Case draw(int routine) {
    Case c = {routine, 102, below(2), below(SIDE + 1), below(SIDE + 1), below(SIDE + 1),
              SIDE + below(3), SIDE + below(3), SIDE + below(3), increment(), increment(), increment(), LENGTH, 1,
              flag("LR", 141), flag("UL", 121), flag("NTC", 111), flag("NTC", 111), flag("NU", 131),
              "UL"[below(2)], "ULA"[below(3)], &names};
#if !defined FORTRAN && !defined CUBLAS
    c.layout -= below(2);
    /* In rows, LAPACKE fills the other triangle with whatever its workspace held. */
    if (c.layout == 101) c.part = 'A';
#endif
    if ((routine == dot || routine == axpy || routine == copy) && !below(5)) c.inca = 0;
    /* What these do with a negative increment differs from one library to the next. */
    if (routine == nrm2 || routine == asum) c.inca = labs(c.inca);
    return c;
}

#define ARRAYS(x) (x).of[0], DEVICE((x).of[1]), DEVICE((x).of[2]), DEVICE((x).of[3])
/* A shadow that is its own pointer makes that array constant. */
#define SHADOW(x, dx, i) (constant[i] ? (x).of[i] : (dx).of[i])
#define PAIRS(x, dx) (x).of[0], (dx).of[0], DEVICE((x).of[1]), DEVICE(SHADOW(x, dx, 1)), \
    DEVICE((x).of[2]), DEVICE(SHADOW(x, dx, 2)), DEVICE((x).of[3]), DEVICE((dx).of[3])
#define TRIPLE(x, dx, ex, i) DEVICE((x).of[i]), DEVICE((ex).of[i]), DEVICE((dx).of[i])
#define TRIPLES(x, dx, ex) (x).of[0], (ex).of[0], (dx).of[0], TRIPLE(x, dx, ex, 1), TRIPLE(x, dx, ex, 2), TRIPLE(x, dx, ex, 3)
#define EACH for (int i = 0; i < 4; i++) for (int j = 0; j < LENGTH; j++)

/* Gives what is wrong, or null. */
static const char *check(const Case *c, int spoils) {
    State start, direction, seed, other;
    fill(&start), fill(&direction), fill(&seed), fill(&other);
    for (int i = 0; i < SIDE; i++) start.of[1][i * (c->lda + 1)] += 3, start.of[3][i * (c->ldc + 1)] += 4;
    if (!below(4)) start.of[0][below(2)] = below(2);
    int constant[4] = {0, !spoils && !below(4), !spoils && !below(4), 0};
    EACH if (constant[i]) direction.of[i][j] = seed.of[i][j] = 0;

    State plain = start, above = start, beneath = start, forward = start, reverse = start;
    State tangent = direction, adjoint = seed;
    EACH above.of[i][j] += STEP * direction.of[i][j], beneath.of[i][j] -= STEP * direction.of[i][j];
    void (*f)(const Case *, Real *, Real *, Real *, Real *) = spoils ? spoiling : call;
    f(c, ARRAYS(plain)), f(c, ARRAYS(above)), f(c, ARRAYS(beneath));
    if (spoils) {
        __enzyme_fwddiff(spoiling, enzyme_const, c, PAIRS(forward, tangent));
        __enzyme_autodiff(spoiling, enzyme_width, 2, enzyme_const, c, TRIPLES(reverse, adjoint, other));
    } else {
        __enzyme_fwddiff(call, enzyme_runtime_activity, enzyme_const, c, PAIRS(forward, tangent));
        __enzyme_autodiff(call, enzyme_runtime_activity, enzyme_const, c, PAIRS(reverse, adjoint));
    }
    double expected = 0, found = 0;
    EACH {
        double difference = ((double)above.of[i][j] - beneath.of[i][j]) / (2 * STEP);
        if (forward.of[i][j] != plain.of[i][j] || reverse.of[i][j] != plain.of[i][j]) return "result";
        if (!(fabs(tangent.of[i][j] - difference) <= TOLERANCE * (1 + fabs(difference)))) return "tangent";
        expected += seed.of[i][j] * difference, found += adjoint.of[i][j] * direction.of[i][j];
    }
    return fabs(found - expected) <= TOLERANCE * (1 + fabs(expected)) ? NULL : "adjoint";
}

int main(void) {
    int failures = 0;
#ifdef CUBLAS
    int routines = lacpy;
#else
    int routines = COUNT;
#endif
    for (int routine = 0; routine < routines; routine++)
        for (int round = 0; round < ROUNDS; round++) {
            Case c = draw(routine);
            const char *wrong = check(&c, round % 2);
            if (wrong) {
                failures += printf("%s: wrong %s in round %d\n", names[routine], wrong, round);
                break;
            }
        }
    return failures != 0;
}
