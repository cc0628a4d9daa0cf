/* Batches whose calls keep step, part ways, or share what they write. */
#include "expect.h"

Three __enzyme_batch(void *, ...);

static double horner(double x, const double *terms, int n, double *trail) {
    double *powers = malloc(n * sizeof *powers), sum = 0;
    for (int i = 0; i < n; i++) trail[i] = powers[i] = sum = fabs(sum) * x + exp(terms[i]);
    sum = sum > 20 ? sum + powers[0] : -sum;
    free(powers);
    return sum;
}

static double halvings(double x) {
    int count = 0;
    while (x > 1) x /= 2, count++;
    return count;
}

static double tally(double x, double *total) { return *total += x; }

int main(int count, char **words) {
    double terms[3] = {0, 0, 0}, trails[3][3], total = 0;
    Three t = __enzyme_batch(horner, enzyme_width, 3, enzyme_vector, 1.0, 2.0, 5.0, enzyme_scalar, terms,
                             enzyme_scalar, count + 2, enzyme_buffer, sizeof *trails, trails);
    EXPECT(t.a * 10000 + t.b * 100 + t.c, -30700 + 32);
    EXPECT(trails[1][1] * 100 + trails[2][2], 331);
    t = __enzyme_batch(halvings, enzyme_width, 3, enzyme_vector, 1.0, 8.0, 3.0);
    EXPECT(t.a * 100 + t.b * 10 + t.c, 32);
    t = __enzyme_batch(tally, enzyme_width, 3, enzyme_vector, 1.0, 2.0, 4.0, enzyme_scalar, &total);
    EXPECT(t.a * 100 + t.b * 10 + t.c, 137);
}
