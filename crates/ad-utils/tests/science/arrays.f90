! Array code for which Flang calls its runtime. `fortran.c` checks it.
module arrays
  use iso_c_binding
contains
  function intrinsics(x, n) bind(c) result(y)
    integer(c_int), value :: n
    real(8) :: x(n), y, t(n)
    real(8), allocatable :: a(:), b(:, :), c(:, :)
    allocate (a(n), b(3, 4))
    call fill(a, x)
    t = a * x
    b = reshape(x, [3, 4])
    c = matmul(b, transpose(b)) + matmul(transpose(b(:, 1:3)), b(:, 2:4))
    call square(t(1:n:2))
    call cube(t(2:n:3), 4)
    x(2:n) = x(1:n - 1)
    y = sum(a * a) + dot_product(a, t) + maxval(x) - minval(t) + norm2(t) + total(t(2:5)) + sum(c) + product(a)
    y = y + mod(x(1), 0.3d0) + modulo(-x(2), 0.7d0)**2 + x(3)**3 + sum(real(x(1:2), 4)) * 1d-4
    a = matmul(b, x(1:4))
    a = matmul(a, b)
    if (n < 0) print *, 'never', a(1), t
    y = y + sum(a**2) / size(a)
  end function

  function blas(x, n) bind(c) result(y)
    integer(c_int), value :: n
    real(8) :: x(n), y, s(3, 3), v(3)
    real(8), external :: ddot
    character(40) :: text
    integer :: i, info
    call dsyrk('L', 'N', 3, 4, 1d0, x, 3, 0d0, s, 3)
    do i = 1, 3
      s(i, i) = s(i, i) + 1
    end do
    call dpotrf('Lower', 3, s, 3, info)
    call dgemv('N', 3, 4, x(1), x, 3, x(5), 2, 0d0, v, 1)
    call dtrmv('L', 'T', 'N', 3, s, 3, v, 1)
    write (text, *) v(1)
    y = ddot(3, v, 1, x, 4) + info
  end function

  subroutine fill(a, x)
    real(8), allocatable :: a(:)
    real(8) :: x(:)
    a = sin(x)
  end subroutine

  function total(v)
    real(8) :: v(:), total
    total = sum(v) + norm2(v)
  end function

  subroutine square(v)
    real(8) :: v(:)
    v = v**2
  end subroutine

  subroutine cube(v, n)
    real(8) :: v(n)
    v = v**3
  end subroutine
end module
