struct spring { double stiffness; double rest; };

double sin(double);

double energy(const double *x, const struct spring *springs, long count) {
    double sum = 0;
    for (long i = 0; i < count; i++) {
        double stretch = x[i] - springs[i].rest;
        sum += springs[i].stiffness * stretch * stretch + sin(x[i]);
    }
    return sum;
}
