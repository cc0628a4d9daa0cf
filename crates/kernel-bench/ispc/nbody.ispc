#include "port.isph"

// The number of bodies is a multiple of the gang size.
RUN {
    uniform float *uniform bodies = ARRAY(0), *uniform accelerations = ARRAY(3);
    uniform int count = VALUE(int, 1);
    uniform float softening = VALUE(float, 2);
    for (uniform int i = x0; i < x1; i += programCount) {
        int own = 4 * (i + programIndex);
        float x = bodies[own], y = bodies[own + 1], z = bodies[own + 2];
        float ax = 0, ay = 0, az = 0;
        for (uniform float *uniform other = bodies; other < bodies + 4 * count; other += 4) {
            float dx = other[0] - x, dy = other[1] - y, dz = other[2] - z;
            float inverse = rsqrt(dx * dx + dy * dy + dz * dz + softening);
            float pull = other[3] * inverse * inverse * inverse;
            ax += pull * dx;
            ay += pull * dy;
            az += pull * dz;
        }
        accelerations[own] = ax;
        accelerations[own + 1] = ay;
        accelerations[own + 2] = az;
        accelerations[own + 3] = 0;
    }
}
