! MPI through Fortran's bindings. `ranks.c` checks it.
subroutine start() bind(c)
  integer :: error
  call mpi_init(error)
end subroutine

subroutine communicate(x) bind(c)
  implicit none
#ifdef openmpi
  ! The rest of its `mpif.h` needs gfortran's kinds of real.
  include 'mpif-config.h'
  include 'mpif-constants.h'
  include 'mpif-handles.h'
  include 'mpif-sentinels.h'
#else
  include 'mpif.h'
#endif
  real(8) :: x(24)
  integer :: rank, ranks, next, previous, error, requests(2), status(MPI_STATUS_SIZE), datatype

  call mpi_comm_rank(MPI_COMM_WORLD, rank, error)
  call mpi_comm_size(MPI_COMM_WORLD, ranks, error)
  next = mod(rank + 1, ranks)
  previous = mod(rank + ranks - 1, ranks)
  datatype = MPI_REAL8
  call mpi_irecv(x(1), 3, datatype, MPI_ANY_SOURCE, 4, MPI_COMM_WORLD, requests(1), error)
  call mpi_isend(x(5), 2, datatype, next, 4, MPI_COMM_WORLD, requests(2), error)
  call mpi_waitall(2, requests, MPI_STATUSES_IGNORE, error)
  x = sin(x + x(1) * x(2))
  call mpi_irecv(x(7), 2, MPI_DOUBLE_PRECISION, next, 6, MPI_COMM_WORLD, requests(1), error)
  call mpi_send(x(1), 2, MPI_DOUBLE_PRECISION, previous, 6, MPI_COMM_WORLD, error)
  call mpi_wait(requests(1), status, error)
  x = sin(x * (1 + status(MPI_SOURCE) + error) + x(7))
  if (rank > 0) call mpi_recv(x(9), 1, MPI_REAL8, previous, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  if (next > 0) call mpi_send(x(10), 1, MPI_REAL8, next, 7, MPI_COMM_WORLD, error)
  call mpi_barrier(MPI_COMM_WORLD, error)
  call mpi_allreduce(MPI_IN_PLACE, x(8), 2, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD, error)
  call mpi_bcast(x(3), 2, MPI_REAL8, 0, MPI_COMM_WORLD, error)
  call mpi_gather(x(3), 2, MPI_REAL8, x(12), 2, MPI_REAL8, 0, MPI_COMM_WORLD, error)
  x = sin(x + x(12) * x(8))
  call mpi_scatter(x(12), 2, MPI_REAL8, x(1), 2, MPI_REAL8, 0, MPI_COMM_WORLD, error)
  call mpi_reduce(x(1), x(21), 3, MPI_REAL8, MPI_SUM, ranks - 1, MPI_COMM_WORLD, error)
end subroutine
