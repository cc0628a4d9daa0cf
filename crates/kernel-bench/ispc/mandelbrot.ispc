#include "port.isph"

RUN {
    uniform float left = VALUE(float, 0), pitch = VALUE(float, 2);
    uniform float c_im = VALUE(float, 1) + pitch * row;
    uniform int limit = VALUE(int, 3);
    uniform int *uniform counts = (uniform int *uniform)args[4] + row * width;
    foreach (x = x0 ... x1) {
        float c_re = left + pitch * x, re = 0, im = 0;
        int count;
        for (count = 0; count < limit; count++) {
            if (re * re + im * im > 4.0f)
                break;
            float next_re = re * re - im * im + c_re, next_im = 2.0f * re * im + c_im;
            // Lanes that have left never read these again, so they need no blend.
            unmasked {
                re = next_re;
                im = next_im;
            }
        }
        counts[x] = count;
    }
}
