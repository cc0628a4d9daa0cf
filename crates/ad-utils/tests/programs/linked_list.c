/* Nodes that mix integers, floats and pointers. */
#include "check.h"

typedef struct Node { int id; double value; struct Node *next; } Node;

static double f(double *x, int n) {
    Node *head = NULL;
    for (int i = 0; i < n; i++) {
        Node *node = malloc(sizeof *node);
        *node = (Node){i, head ? x[i] * cos(head->value) : x[i], head};
        head = node;
    }
    double sum = 0;
    while (head) {
        Node *next = head->next;
        sum += head->id * head->value * head->value;
        free(head);
        head = next;
    }
    return sum;
}
