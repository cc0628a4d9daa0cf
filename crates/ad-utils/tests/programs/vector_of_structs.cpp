/* A growing vector of structs with mixed fields. */
#include "check.h"
#include <vector>
struct Body { int id; double position, velocity; };

static double f(double *x, int n) {
    std::vector<Body> bodies;
    for (int i = 0; i < n; i += 2) bodies.push_back({i, x[i], x[i + 1]});
    for (int step = 0; step < 3; step++)
        for (Body &body : bodies) {
            body.velocity -= 0.1 * body.id++ * sin(body.position);
            body.position += 0.1 * body.velocity;
        }
    return bodies.back().position * bodies[1].velocity;
}
