/* A small store for the traces of probabilistic programs: a list of named numbers and subtraces. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef enum { CHOICE, CALL, ARGUMENT, RESULT, CHOICE_GRADIENT, ARGUMENT_GRADIENT } Sort;
typedef struct Entry {
    struct Entry *next;
    Sort sort;
    char *address;
    double score;
    /* A number's bits, or a subtrace. */
    union { void *data; double real; float single; int integer; };
} Entry;
typedef struct { Entry *first; void *function; } Trace;

static Entry *find(Trace *trace, Sort sort, const char *address) {
    Entry *entry = trace->first;
    while (entry && (entry->sort != sort || strcmp(entry->address, address))) entry = entry->next;
    return entry;
}

static Entry *insert(Trace *trace, Sort sort, const char *address, void *data) {
    Entry *entry = malloc(sizeof *entry);
    *entry = (Entry){trace->first, sort, strdup(address), 0, {data}};
    return trace->first = entry;
}

Trace *__enzyme_newtrace(void) { return calloc(1, sizeof(Trace)); }
void __enzyme_freetrace(Trace *trace) {
    for (Entry *entry = trace->first, *next; entry; entry = next) {
        next = entry->next;
        if (entry->sort == CALL) __enzyme_freetrace(entry->data);
        free(entry->address), free(entry);
    }
    free(trace);
}
bool __enzyme_has_choice(Trace *trace, const char *address) { return find(trace, CHOICE, address); }
bool __enzyme_has_call(Trace *trace, const char *address) { return find(trace, CALL, address); }
Trace *__enzyme_get_trace(Trace *trace, const char *address) { return find(trace, CALL, address)->data; }
long __enzyme_get_choice(Trace *trace, const char *address, void *place, long size) {
    return memcpy(place, &find(trace, CHOICE, address)->data, size), size;
}
void __enzyme_insert_choice(Trace *trace, const char *address, double score, void *data, long size) {
    insert(trace, CHOICE, address, data)->score = score;
}
void __enzyme_insert_call(Trace *trace, const char *address, Trace *inner) { insert(trace, CALL, address, inner); }
void __enzyme_insert_argument(Trace *trace, const char *name, void *data, long size) { insert(trace, ARGUMENT, name, data); }
void __enzyme_insert_return(Trace *trace, void *data, long size) { insert(trace, RESULT, "", data); }
void __enzyme_insert_function(Trace *trace, void *function) { trace->function = function; }
void __enzyme_insert_gradient_choice(Trace *trace, const char *address, void *data, long size) {
    insert(trace, CHOICE_GRADIENT, address, data);
}
void __enzyme_insert_gradient_argument(Trace *trace, const char *name, void *data, long size) {
    insert(trace, ARGUMENT_GRADIENT, name, data);
}
