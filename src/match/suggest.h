// Collects the few names that are most like one that was not found.
#pragma once

#include "base/strbuf.h"

#include <stdbool.h>

enum { MAX_NEAREST = 3 };

// Set `wanted`, and zero the rest.
struct nearest {
    const char *wanted;
    char *names[MAX_NEAREST]; // the best first
    size_t distances[MAX_NEAREST];
};

void nearest_fini(struct nearest *nearest);

// Compares `name`, and keeps a copy of `shown` for it.
void nearest_offer(struct nearest *nearest, const char *name, const char *shown);

// Appends "; did you mean a, b or c?", if anything was near.
void nearest_print(const struct nearest *nearest, struct strbuf *text);

#define scoped_nearest __attribute__((cleanup(nearest_fini))) struct nearest
