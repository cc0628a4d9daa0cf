// The language's runtime library: value noise from -1 to 1, in one version for each width.

#define CONVERT __builtin_convertvector
#define LERP(a, b, t) ((a) + ((b) - (a)) * (t))

#define NOISE(N)                                                                       \
    typedef float F##N __attribute__((vector_size(4 * N), aligned(4)));                \
    typedef int I##N __attribute__((vector_size(4 * N)));                              \
    typedef unsigned U##N __attribute__((vector_size(4 * N)));                         \
                                                                                       \
    void noise##N(F##N *result, const F##N *point) {                                   \
        U##N cell[3];                                                                  \
        F##N weight[3], corner[8];                                                     \
        for (int axis = 0; axis < 3; axis++) {                                         \
            F##N p = __builtin_elementwise_minnum(point[axis], (F##N){} + 1e9f);       \
            p = __builtin_elementwise_maxnum(p, (F##N){} - 1e9f);                      \
            I##N whole = CONVERT(p, I##N);                                             \
            whole += p < CONVERT(whole, F##N); /* True is -1. */                       \
            F##N t = p - CONVERT(whole, F##N);                                         \
            cell[axis] = (U##N)whole;                                                  \
            weight[axis] = t * t * t * (t * (t * 6 - 15) + 10);                        \
        }                                                                              \
        _Pragma("unroll") for (unsigned i = 0; i < 8; i++) {                           \
            U##N hash = (cell[0] + i % 2) * 0x8da6b343u ^                              \
                        (cell[1] + i / 2 % 2) * 0xd8163841u ^                          \
                        (cell[2] + i / 4) * 0xcb1ab31fu;                               \
            hash = (hash ^ hash >> 15) * 0x2c1b3c6du;                                  \
            corner[i] = CONVERT((I##N)hash, F##N) * 0x1p-31f;                          \
        }                                                                              \
        _Pragma("unroll") for (int axis = 0; axis < 3; axis++)                         \
            _Pragma("unroll") for (int i = 0; i < 4 >> axis; i++)                      \
                corner[i] = LERP(corner[2 * i], corner[2 * i + 1], weight[axis]);      \
        *result = corner[0];                                                           \
    }

NOISE(1)
NOISE(4)
NOISE(8)
NOISE(16)
