/* Large structs passed and returned through memory. */
#include "check.h"

typedef struct { double x, y, z; } Vec;
typedef struct { Vec at; int id; float weight; } Point;

__attribute__((noinline)) static Vec cross(Vec a, Vec b) {
    a = (Vec){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
    return a;
}

static Point descend(Point p, int depth) {
    if (!depth) return p;
    p.at = cross(p.at, (Vec){p.at.z, 1, p.id++ * p.weight});
    Point q = descend(p, depth - 1);
    q.at.x += p.at.y;
    return q;
}

static double f(double *x, int n) {
    Point p = descend((Point){cross(*(Vec *)x, *(Vec *)(x + 3)), 1, 0.5f}, n / 4);
    return p.at.x + p.at.y * p.at.z;
}
