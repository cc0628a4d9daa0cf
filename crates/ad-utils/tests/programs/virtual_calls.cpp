/* Virtual functions and destructors, behind unique_ptr. */
#include "check.h"
#include <memory>

struct Layer {
    virtual ~Layer() = default;
    virtual double apply(double v) const = 0;
};
struct Scale : Layer {
    double by;
    explicit Scale(double by) : by(by) {}
    double apply(double v) const override { return by * v; }
};
struct Wave : Layer {
    double phase;
    explicit Wave(double phase) : phase(phase) {}
    double apply(double v) const override { return sin(v + phase); }
};

static double f(double *x, int n) {
    std::unique_ptr<Layer> layers[12];
    for (int i = 0; i < n; i++)
        if (i % 3) layers[i] = std::make_unique<Scale>(x[i]);
        else layers[i] = std::make_unique<Wave>(x[i]);
    double v = 1;
    for (int i = 0; i < n; i++) v = layers[i]->apply(v);
    return v;
}
