#include "port.isph"

// The faces are copied apart, so that the inside needs no mask.
RUN {
    uniform int nx = VALUE(int, 1), ny = VALUE(int, 2), nz = VALUE(int, 3);
    uniform int plane = nx * ny;
    uniform int y = row % ny, z = row / ny;
    uniform float rate = VALUE(float, 4);
    uniform float *uniform now = ARRAY(0) + row * nx, *uniform next = ARRAY(5) + row * nx;
    if (y == 0 || y == ny - 1 || z == 0 || z == nz - 1) {
        foreach (x = 0 ... nx)
            next[x] = now[x];
        return;
    }
    next[0] = now[0];
    foreach (x = 1 ... nx - 1) {
        float around = now[x - 1] + now[x + 1] + (now - nx)[x] + (now + nx)[x] + (now - plane)[x] + (now + plane)[x];
        next[x] = now[x] + rate * (around - 6.0f * now[x]);
    }
    next[nx - 1] = now[nx - 1];
}
