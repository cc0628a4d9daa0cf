/* Heat spreads along a rod whose conductivity grows with its temperature. Each rank has a stretch. */
#include <mpi.h>
#include <stdlib.h>

static void step(const double *restrict now, double *restrict next, int cells, double conductivity) {
    for (int i = 1; i <= cells; i++) {
        double left = (1 + now[i - 1] * now[i]) * (now[i - 1] - now[i]);
        double right = (1 + now[i + 1] * now[i]) * (now[i + 1] - now[i]);
        next[i] = now[i] + conductivity * (left + right);
    }
}

/* How far the rod ends up from an even 0.3. Only rank 0's inputs and result count: the temperature
 * of each of `length` cells, and then the conductivity. */
double misfit(double *inputs, int length, int steps) {
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int cells = length / ranks;
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL, right = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
    double *now = calloc(cells + 2, sizeof *now), *next = calloc(cells + 2, sizeof *next);
    double conductivity = inputs[length], own = 0, total = 0;
    MPI_Bcast(&conductivity, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    MPI_Scatter(inputs, cells, MPI_DOUBLE, now + 1, cells, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    for (int time = 0; time < steps; time++) {
        MPI_Request halo[4];
        MPI_Irecv(now, 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &halo[0]);
        MPI_Irecv(now + cells + 1, 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &halo[1]);
        MPI_Isend(now + 1, 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &halo[2]);
        MPI_Isend(now + cells, 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &halo[3]);
        MPI_Waitall(4, halo, MPI_STATUSES_IGNORE);
        step(now, next, cells, conductivity);
        double *old = now;
        now = next, next = old;
    }
    for (int i = 1; i <= cells; i++) own += (now[i] - 0.3) * (now[i] - 0.3);
    MPI_Reduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    free(now), free(next);
    return total;
}

int start(void) {
    int rank;
    MPI_Init(NULL, NULL), MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

void stop(void) { MPI_Finalize(); }
