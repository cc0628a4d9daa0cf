/* Next-step prediction loss of a stacked LSTM with dense weights.
 * Stresses: matrix-vector products, exp and tanh, hidden state overwritten at every step. */
#include "harness.h"

static double sigmoid(double z) { return 1 / (1 + exp(-z)); }

/* weights: 4n rows, each of n input weights, n recurrent weights and a bias. */
static void cell_step(const double *weights, const double *input, double *hidden, double *cell,
                      double *gate, int n) {
    for (int r = 0; r < 4 * n; r++) {
        const double *row = weights + r * (2 * n + 1);
        double z = row[2 * n];
        for (int j = 0; j < n; j++) z += row[j] * input[j] + row[n + j] * hidden[j];
        gate[r] = z;
    }
    for (int i = 0; i < n; i++) {
        cell[i] = sigmoid(gate[i]) * cell[i] + sigmoid(gate[n + i]) * tanh(gate[2 * n + i]);
        hidden[i] = sigmoid(gate[3 * n + i]) * tanh(cell[i]);
    }
}

/* signal: the scaled input, then the hidden state of each layer. They share one allocation because
 * Enzyme's gradient is wrong when a pointer moves between two allocations. */
static double loss(const double *weights, const double *sequence, int steps, int layers, int n) {
    double *signal = calloc((layers + 1) * n, sizeof(double));
    double *cell = calloc(layers * n, sizeof(double)), *gate = malloc(4 * n * sizeof(double));
    const double *gain = weights + layers * 4 * n * (2 * n + 1);
    double total = 0;
    for (int t = 0; t < steps; t++) {
        for (int i = 0; i < n; i++) signal[i] = gain[i] * sequence[t * n + i];
        for (int l = 0; l < layers; l++)
            cell_step(weights + l * 4 * n * (2 * n + 1), signal + l * n, signal + (l + 1) * n,
                      cell + l * n, gate, n);
        for (int i = 0; i < n; i++) {
            double miss = signal[layers * n + i] - sequence[(t + 1) * n + i];
            total += miss * miss;
        }
    }
    free(signal);
    free(cell);
    free(gate);
    return total / steps;
}

#ifdef DIFFERENTIATE
void gradient(const Problem *p, double *x, double *dx) {
    __enzyme_autodiff((void *)loss, enzyme_dup, x, dx, enzyme_const, p->data, enzyme_const,
                      p->size[0], enzyme_const, p->size[1], enzyme_const, p->size[2]);
}
#else
Problem setup(void) {
    int steps = 64, layers = 2, n = 32;
    Problem p = {.inputs = layers * 4 * n * (2 * n + 1) + n, .size = {steps, layers, n}};
    p.x = uniform_array(p.inputs, -0.4, 0.4);
    p.data = uniform_array((steps + 1) * n, -1, 1);
    return p;
}

double primal(const Problem *p, double *x) {
    return loss(x, p->data, p->size[0], p->size[1], p->size[2]);
}
#endif
