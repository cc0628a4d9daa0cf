/* Shadows of globals, of nested pointers, and ones that are decided at run time. */
#include "expect.h"

void __enzyme_double(void *, long);
void *__enzyme_virtualreverse(void *);

double weight = 3, d_weight;
void *__enzyme_register_shadow_weight[] = {&weight, &d_weight};

typedef struct { int count; double *values, *weights; } Data;

static double weighted(double x) { return weight * weight * x; }
static double dot(const Data *data) { return data->values[data->count - 1] * data->weights[1]; }
static double square(double x) { return x * x; }
static double apply(double (*g)(double), double x) { return g(x) * x; }

static void copy(void *to, void *from, long bytes) {
    __enzyme_double(from, bytes);
    __builtin_memcpy(to, from, bytes);
}

int main(void) {
    EXPECT(__enzyme_autodiff(weighted, 2.0), 9);
    EXPECT(d_weight, 12);

    double values[2] = {1, 2}, weights[2] = {4, 5}, d_values[2] = {0};
    Data data = {2, values, weights}, shadow = {0, d_values, weights};
    __enzyme_autodiff(dot, enzyme_runtime_activity, &data, &shadow);
    EXPECT(d_values[1] * 10 + weights[1], 55);
    EXPECT(__enzyme_fwddiff(dot, enzyme_runtime_activity, &data, &shadow), 25);

    double seeds[2] = {1, 2};
    __enzyme_autodiff(copy, weights, seeds, values, d_values, sizeof values);
    EXPECT(d_values[1] + seeds[1], 7);

    EXPECT(__enzyme_autodiff(apply, square, __enzyme_virtualreverse(square), 2.0), 12);
}
