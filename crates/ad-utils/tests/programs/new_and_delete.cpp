/* A class that owns an array, with operators. */
#include "check.h"

class Series {
    int size;
    double *terms;

  public:
    Series(const double *from, int size) : size(size), terms(new double[size]) {
        for (int i = 0; i < size; i++) terms[i] = from[i];
    }
    Series(const Series &other) : Series(other.terms, other.size) {}
    ~Series() { delete[] terms; }
    Series operator*(const Series &other) const {
        Series product(*this);
        for (int i = 0; i < size; i++) {
            product.terms[i] = 0;
            for (int j = 0; j <= i; j++) product.terms[i] += terms[j] * other.terms[i - j];
        }
        return product;
    }
    double last() const { return terms[size - 1]; }
};

static double f(double *x, int n) {
    Series *a = new Series(x, n / 2), b(x + n / 2, n / 2);
    double result = (*a * b * *a).last();
    delete a;
    return result;
}
