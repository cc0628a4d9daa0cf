/* Checks the derivatives of `messages.f90` against finite differences. */
#include "../requests/expect.h"
#include <mpi.h>

enum { N = 24 };
void start(void), communicate(double *);

int main(void) {
    double x[4][N], direction[N], seed[N], tangent[N], adjoint[N], sums[2] = {0};
    int rank;
    start(), MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < N; i++) {
        tangent[i] = direction[i] = sin(3.1 * i + rank), adjoint[i] = seed[i] = cos(1.3 * i * (1 + rank));
        x[0][i] = x[1][i] = sin(i + 0.7 * rank) / 2;
        x[2][i] = x[0][i] + 1e-6 * direction[i], x[3][i] = x[0][i] - 1e-6 * direction[i];
    }
    __enzyme_fwddiff(communicate, x[0], tangent), __enzyme_autodiff(communicate, x[1], adjoint);
    communicate(x[2]), communicate(x[3]);
    for (int i = 0; i < N; i++) {
        double difference = (x[2][i] - x[3][i]) / 2e-6;
        EXPECT(100 + tangent[i], 100 + difference);
        sums[0] += adjoint[i] * direction[i], sums[1] += seed[i] * difference;
    }
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    EXPECT(sums[0], sums[1]);
    return MPI_Finalize();
}
