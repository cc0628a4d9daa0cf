/* A tagged union whose integers are computed with, and a variadic function that only prints. */
#include "check.h"
#include <stdarg.h>

typedef struct { int is_real; union { long whole; double real; }; } Value;

static void trace(const char *format, ...) {
    va_list rest;
    va_start(rest, format);
    if (getenv("TRACE_THE_MACHINE")) vfprintf(stderr, format, rest);
    va_end(rest);
}

static double number(const Value *v) { return v->is_real ? v->real : v->whole; }

static double f(double *x, int n) {
    Value stack[12], *top = stack;
    for (const char *op = "xx*1x+1x*1+*" + n % 12; *op; op++) {
        if (*op == 'x') top->is_real = 1, top++->real = *x++;
        if (*op == '1') top->is_real = 0, top++->whole = 1;
        if (*op == '+' && !top[-1].is_real) top[-1].whole += 2;
        if (*op == '*') top--, top[-1].real = number(top - 1) * number(top), top[-1].is_real = 1;
        trace("%g\n", number(top - 1));
    }
    double sum = 0;
    while (top-- > stack) sum += number(top);
    return sum;
}
