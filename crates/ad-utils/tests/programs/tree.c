/* A search tree, built, summed and freed by recursion. */
#include "check.h"

typedef struct Tree { double key; struct Tree *left, *right; } Tree;

static Tree *insert(Tree *tree, double key) {
    if (!tree) {
        tree = calloc(1, sizeof *tree);
        tree->key = key;
    } else if (key < tree->key) {
        tree->left = insert(tree->left, key);
    } else {
        tree->right = insert(tree->right, key);
    }
    return tree;
}

static double consume(Tree *tree) {
    if (!tree) return 1;
    double value = sin(tree->key * consume(tree->left)) + 0.5 * consume(tree->right);
    free(tree);
    return value;
}

static double f(double *x, int n) {
    Tree *tree = NULL;
    for (int i = 0; i < n; i++) tree = insert(tree, x[i]);
    return consume(tree);
}
