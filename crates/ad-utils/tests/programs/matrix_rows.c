/* Gaussian elimination on an array of row pointers, with pivoting. */
#include "check.h"

static double f(double *x, int n) {
    int size = n / 3;
    double **rows = malloc(size * sizeof *rows), determinant = 1;
    for (int i = 0; i < size; i++) {
        rows[i] = malloc(size * sizeof **rows);
        for (int j = 0; j < size; j++) rows[i][j] = x[(i * i + 3 * j) % n] + (i == j);
    }
    for (int k = 0; k < size; k++) {
        for (int i = k + 1; i < size; i++)
            if (fabs(rows[i][k]) > fabs(rows[k][k])) {
                double *held = rows[i];
                rows[i] = rows[k], rows[k] = held, determinant = -determinant;
            }
        for (int i = k + 1; i < size; i++)
            for (int j = size - 1; j >= k; j--) rows[i][j] -= rows[i][k] / rows[k][k] * rows[k][j];
        determinant *= rows[k][k];
    }
    for (int i = 0; i < size; i++) free(rows[i]);
    free(rows);
    return determinant;
}
