/* Checks the MPI rules. Each rank maps its own array to another, and the tangents and adjoints of
 * all ranks together must match finite differences. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef PROFILED
#define CALL(name, ...) PMPI_##name(__VA_ARGS__)
#else
#define CALL(name, ...) MPI_##name(__VA_ARGS__)
#endif
#define WORLD MPI_COMM_WORLD
#define DOUBLES(count) count, MPI_DOUBLE

/* `LONG` items are more than either library sends before the receiver is ready. */
enum { N = 24, LONG = 20000 };
enum { CHAIN, RING, SHUFFLED_WAITS, WILDCARDS, LATE_WAIT, SHIFT, TREES, EVERYONE, IN_PLACE, CONSTANTS, EXTREMES, GLOBALS, OTHER_TYPES, PATTERNS };

/* Its derivatives are found by address. */
double *halo;

static void stir(double *x) {
    for (int i = 0; i < N; i++) x[i] = sin(x[i] + 0.5 * x[(i + 7) % N]);
}

static void communicate(int pattern, double *x, const double *fixed) {
    int rank, size, count;
    CALL(Comm_rank, WORLD, &rank), CALL(Comm_size, WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, last = size - 1;
    MPI_Request requests[6];
    MPI_Status status, statuses[6];
    stir(x);
    switch (pattern) {
    case CHAIN:
        CALL(Recv, x, DOUBLES(8), rank ? previous : MPI_PROC_NULL, 1, WORLD, MPI_STATUS_IGNORE);
        stir(x);
        CALL(Ssend, x + 3, DOUBLES(5), rank < last ? next : MPI_PROC_NULL, 1, WORLD);
        CALL(Barrier, WORLD);
        break;
    case RING:
        for (int step = 0; step < 3; step++) {
            CALL(Irecv, x, DOUBLES(2), previous, 0, WORLD, &requests[0]);
            CALL(Isend, x + 4, DOUBLES(2), previous, 0, WORLD, &requests[1]);
            CALL(Irecv, x + 2, DOUBLES(2), next, 0, WORLD, &requests[2]);
            CALL(Isend, x + 6, DOUBLES(2), next, 0, WORLD, &requests[3]);
            requests[4] = MPI_REQUEST_NULL;
            x[10] *= x[4];
            CALL(Waitall, 5, requests, step ? statuses : MPI_STATUSES_IGNORE);
            if (step) x[11] *= 1 + statuses[2].MPI_SOURCE + statuses[2].MPI_TAG;
            stir(x);
        }
        break;
    case SHUFFLED_WAITS:
        for (int i = 0; i < 3; i++) CALL(Irecv, x + 2 * i, DOUBLES(2), previous, 5, WORLD, &requests[i]);
        for (int i = 0; i < 3; i++) CALL(Isend, x + 6 + 2 * i, DOUBLES(2), next, 5, WORLD, &requests[3 + i]);
        for (int i = 0; i < 3; i++) {
            int which = (i + 2 + rank) % 3;
            CALL(Wait, &requests[which], MPI_STATUS_IGNORE);
            x[20] = x[20] * x[2 * which] + x[2 * which + 1];
        }
        for (int i = 5; i >= 3; i--) CALL(Wait, &requests[i], &status);
        break;
    case WILDCARDS:
        if (rank) CALL(Send, x, DOUBLES(rank), 0, 10 + rank, WORLD);
        for (int i = 1; i < size && !rank; i++) {
            double part[4] = {1, 1, 1, 1};
            CALL(Recv, part, DOUBLES(4), MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
            CALL(Get_count, &status, MPI_DOUBLE, &count);
            if (count != status.MPI_SOURCE || status.MPI_TAG != 10 + count) abort();
            for (int j = 0; j < 4; j++) x[4 * count + j] *= part[j];
        }
        CALL(Barrier, WORLD);
        break;
    case LATE_WAIT: {
        double *out = malloc(LONG * sizeof *out), *in = malloc(LONG * sizeof *in);
        for (int i = 0; i < LONG; i++) out[i] = x[i % N];
        CALL(Isend, out, DOUBLES(LONG), next, 2, WORLD, requests);
        CALL(Bcast, x, DOUBLES(2), 0, WORLD);
        CALL(Recv, in, DOUBLES(LONG), previous, 2, WORLD, &status);
        CALL(Wait, requests, &status);
        for (int i = 0; i < N; i++) x[i] *= in[LONG - 1 - i];
        free(out), free(in);
        break;
    }
    case SHIFT:
        CALL(Sendrecv, x, DOUBLES(3), next, 3, x + 10, DOUBLES(4), previous, 3, WORLD, &status);
        break;
    case TREES:
        CALL(Bcast, x, DOUBLES(3), last, WORLD), stir(x);
        CALL(Reduce, x, rank ? NULL : x + 8, DOUBLES(4), MPI_SUM, 0, WORLD), stir(x);
        CALL(Gather, x, DOUBLES(2), x + 10, DOUBLES(2), last, WORLD), stir(x);
        CALL(Scatter, x + 8, DOUBLES(3), x + 1, DOUBLES(3), 0, WORLD);
        break;
    case EVERYONE:
        CALL(Allreduce, x, x + 5, DOUBLES(4), MPI_SUM, WORLD), stir(x);
        CALL(Allgather, x + 5, DOUBLES(2), x + 10, DOUBLES(2), WORLD), stir(x);
        CALL(Reduce_scatter_block, x + 10, x, DOUBLES(2), MPI_SUM, WORLD), stir(x);
        CALL(Alltoall, x, DOUBLES(2), x + 12, DOUBLES(2), WORLD);
        break;
    case IN_PLACE:
        CALL(Allreduce, MPI_IN_PLACE, x, DOUBLES(4), MPI_SUM, WORLD), stir(x);
        CALL(Reduce, rank ? x + 2 : MPI_IN_PLACE, x + 2, DOUBLES(4), MPI_SUM, 0, WORLD), stir(x);
        CALL(Gather, rank == last ? MPI_IN_PLACE : x, DOUBLES(2), x + 4, DOUBLES(2), last, WORLD), stir(x);
        CALL(Scatter, x + 4, DOUBLES(2), rank == last ? MPI_IN_PLACE : x, DOUBLES(2), last, WORLD), stir(x);
        CALL(Allgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, x + 1, DOUBLES(3), WORLD), stir(x);
        CALL(Reduce_scatter_block, MPI_IN_PLACE, x, DOUBLES(2), MPI_SUM, WORLD);
        /* What follows a rank's own part is now undefined. */
        memset(x + 2, 0, 6 * sizeof *x), stir(x);
        CALL(Alltoall, MPI_IN_PLACE, DOUBLES(2), x, DOUBLES(2), WORLD);
        break;
    case CONSTANTS: {
        double sent[2] = {x[20], x[21]};
        /* Rank 0 ignores the sum, and the others need what it put in. */
        CALL(Allreduce, MPI_IN_PLACE, sent, DOUBLES(2), MPI_SUM, WORLD);
        if (rank) x[22] *= sent[1];
        /* What is active on one side of a message is constant or unused on the other. */
        double unused[2];
        CALL(Sendrecv, fixed, DOUBLES(2), next, 0, x, DOUBLES(2), previous, 0, WORLD, &status);
        CALL(Sendrecv, x + 4, DOUBLES(2), next, 0, unused, DOUBLES(2), previous, 0, WORLD, &status);
        CALL(Allreduce, rank % 2 ? fixed : x + 6, x + 8, DOUBLES(2), MPI_SUM, WORLD);
        break;
    }
    case EXTREMES:
        CALL(Allreduce, x, x + 5, DOUBLES(4), MPI_MAX, WORLD);
        /* Every rank holds this minimum. */
        CALL(Allreduce, MPI_IN_PLACE, x + 5, DOUBLES(2), MPI_MIN, WORLD), stir(x);
        CALL(Reduce, x + 4, x + 12, DOUBLES(3), MPI_MIN, last, WORLD);
        break;
    case GLOBALS:
        for (int i = 0; i < 600; i++) halo[i] = x[i % N];
        CALL(Irecv, halo + 600, DOUBLES(600), previous, 0, WORLD, requests);
        CALL(Send, halo, DOUBLES(600), next, 0, WORLD);
        CALL(Wait, requests, &status);
        CALL(Allgather, MPI_IN_PLACE, DOUBLES(3), halo + 1180, DOUBLES(3), WORLD);
        for (int i = 0; i < N; i++) x[i] *= halo[1199 - i];
        break;
    case OTHER_TYPES: {
        float singles[2] = {x[0], x[1]};
        int total = rank;
        CALL(Allreduce, MPI_IN_PLACE, &total, 1, MPI_INT, MPI_MAX, WORLD);
        CALL(Allreduce, MPI_IN_PLACE, singles, 2, MPI_FLOAT, MPI_SUM, WORLD);
        CALL(Bcast, x + 2, 2, MPI_C_DOUBLE_COMPLEX, total, WORLD);
        x[8] *= singles[0] * singles[1] / size;
        break;
    }
    }
    stir(x);
}

extern int enzyme_const, enzyme_width, enzyme_nofree;
void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...), __enzyme_reverse(void *, ...);
void *__enzyme_augmentfwd(void *, ...);
typedef struct { double at[N]; } Array;

static Array draw(void) {
    Array array;
    for (int i = 0; i < N; i++) array.at[i] = 2.0 * rand() / RAND_MAX - 1;
    return array;
}

static double dot(Array a, Array b) {
    double sum = 0;
    for (int i = 0; i < N; i++) sum += a.at[i] * b.at[i];
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    return sum;
}

static int check(int pattern) {
    double step = pattern == OTHER_TYPES ? 4e-3 : 1e-5, tolerance = pattern == OTHER_TYPES ? 2e-3 : 1e-6;
    Array start = draw(), direction = draw(), seed = draw(), fixed = draw(), other = draw();
    Array plain = start, above = start, beneath = start, difference;
    for (int i = 0; i < N; i++) above.at[i] += step * direction.at[i], beneath.at[i] -= step * direction.at[i];
    communicate(pattern, plain.at, fixed.at), communicate(pattern, above.at, fixed.at), communicate(pattern, beneath.at, fixed.at);
    for (int i = 0; i < N; i++) difference.at[i] = (above.at[i] - beneath.at[i]) / (2 * step);

    Array forward = start, reverse = start, tangent = direction, adjoint = seed;
    __enzyme_fwddiff(communicate, enzyme_width, 2, pattern, forward.at, other.at, tangent.at, enzyme_const, fixed.at);
    __enzyme_autodiff(communicate, enzyme_width, 2, pattern, reverse.at, other.at, adjoint.at, enzyme_const, fixed.at);
    /* A tape that is kept gives the same adjoints a second time. */
    Array split = start, again = other;
    void *tape = __enzyme_augmentfwd(communicate, pattern, split.at, again.at, enzyme_const, fixed.at);
    __enzyme_reverse(communicate, enzyme_nofree, pattern, split.at, again.at, enzyme_const, fixed.at, tape);
    again = seed;
    __enzyme_reverse(communicate, pattern, split.at, again.at, enzyme_const, fixed.at, tape);

    const char *wrong = NULL;
    double expected = dot(seed, difference), found = dot(adjoint, direction);
    if (!(fabs(found - expected) <= tolerance * (1 + fabs(expected)))) wrong = "adjoint";
    for (int i = 0; i < N; i++) {
        if (!(fabs(again.at[i] - adjoint.at[i]) <= tolerance)) wrong = "split adjoint";
        if (!(fabs(tangent.at[i] - difference.at[i]) <= tolerance * (1 + fabs(difference.at[i])))) wrong = "tangent";
        if (!(fabs(forward.at[i] - plain.at[i]) + fabs(reverse.at[i] - plain.at[i]) <= tolerance)) wrong = "result";
    }
    return wrong && printf("pattern %d: wrong %s\n", pattern, wrong);
}

int main(void) {
    int rank, failures = 0;
    MPI_Init(NULL, NULL), MPI_Comm_rank(WORLD, &rank);
    srand(1 + rank), halo = malloc(1200 * sizeof *halo);
    for (int pattern = 0; pattern < PATTERNS; pattern++) failures += check(pattern);
    MPI_Finalize();
    return failures;
}
