/* A straight line with noise, as a probabilistic program. */
#include "traces.h"
#include <math.h>
#include <stdio.h>

extern int enzyme_const, enzyme_trace, enzyme_observations, enzyme_duplikelihood;
double __enzyme_sample(void *, void *, const char *, ...);
void __enzyme_trace(void *, ...), __enzyme_condition(void *, ...);

static double normal(double mean, double spread) {
    return mean + spread * sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
}

static double normal_score(double mean, double spread, double x) {
    return -pow((x - mean) / spread, 2) / 2 - log(spread * sqrt(2 * M_PI));
}

/* The parameters are the intercept, the slope and the logarithm of the noise. */
static void model(const double *parameters, const double *x, int count) {
    for (int i = 0; i < count; i++) {
        char address[16];
        snprintf(address, sizeof address, "y%d", i);
        __enzyme_sample(normal, normal_score, address, parameters[0] + parameters[1] * x[i], exp(parameters[2]));
    }
}

/* Runs the model, and gives its trace. `y` gets the choices too. */
Trace *simulate(const double *parameters, const double *x, double *y, int count) {
    Trace *trace = __enzyme_newtrace();
    __enzyme_trace(model, parameters, x, count, enzyme_trace, trace);
    for (Entry *entry = trace->first; entry; entry = entry->next)
        if (entry->sort == CHOICE) y[atoi(entry->address + 1)] = entry->real;
    return trace;
}

/* The log-likelihood of the choices in `observed`. Its gradient is added to `slopes`. */
double score(const double *parameters, double *slopes, const double *x, int count, Trace *observed) {
    Trace *trace = __enzyme_newtrace();
    double likelihood = 0, seed = 1;
    __enzyme_condition(model, parameters, slopes, enzyme_const, x, count, enzyme_observations, observed,
                       enzyme_trace, trace, enzyme_duplikelihood, &likelihood, &seed);
    __enzyme_freetrace(trace);
    return likelihood;
}
