#include "port.isph"

// The border has scalar code of its own, so that the inside needs no clamp and no gather.
RUN {
    uniform float *uniform weights = ARRAY(1), *uniform filtered = ARRAY(4) + row * width;
    uniform float *uniform rows[5];
    for (uniform int dy = 0; dy < 5; dy++)
        rows[dy] = ARRAY(0) + clamp(row + dy - 2, 0, VALUE(int, 3) - 1) * width;
    foreach (x = 2 ... width - 2) {
        float sum = 0;
#pragma unroll
        for (uniform int dy = 0; dy < 5; dy++) {
#pragma unroll
            for (uniform int dx = 0; dx < 5; dx++)
                sum += weights[5 * dy + dx] * (rows[dy] + dx - 2)[x];
        }
        filtered[x] = sum;
    }
    for (uniform int edge = 0; edge < 4; edge++) {
        uniform int x = edge < 2 ? edge : width - 4 + edge;
        uniform float sum = 0;
        for (uniform int dy = 0; dy < 5; dy++)
            for (uniform int dx = 0; dx < 5; dx++)
                sum += weights[5 * dy + dx] * rows[dy][clamp(x + dx - 2, 0, width - 1)];
        filtered[x] = sum;
    }
}
