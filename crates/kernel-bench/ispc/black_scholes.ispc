#include "port.isph"

static inline float normal_cdf(float x) {
    float t = 1.0f / (1.0f + 0.2316419f * abs(x));
    float series = t * (0.319381530f + t * (-0.356563782f + t * (1.781477937f +
                   t * (-1.821255978f + t * 1.330274429f))));
    float tail = 0.39894228f * exp(-0.5f * x * x) * series;
    return select(x > 0.0f, 1.0f - tail, tail);
}

RUN {
    uniform float *uniform spot = ARRAY(0), *uniform strike = ARRAY(1), *uniform years = ARRAY(2);
    uniform float *uniform call = ARRAY(5), *uniform put = ARRAY(6);
    uniform float rate = VALUE(float, 3), volatility = VALUE(float, 4);
    foreach (i = x0 ... x1) {
        float s = spot[i], k = strike[i], t = years[i];
        float spread = volatility * sqrt(t);
        float d1 = (log(s / k) + rate * t) / spread + 0.5f * spread;
        float p1 = normal_cdf(d1), p2 = normal_cdf(d1 - spread);
        float discounted = k * exp(-rate * t);
        call[i] = s * p1 - discounted * p2;
        put[i] = discounted * (1.0f - p2) - s * (1.0f - p1);
    }
}
