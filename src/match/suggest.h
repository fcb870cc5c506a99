// Collects the few names that are most like one that was not found.
#pragma once

#include "base/strbuf.h"

#include <stdbool.h>

enum { MAX_SUGGESTIONS = 3 };

// Set `wanted`, and zero the rest.
struct suggestions {
    const char *wanted;
    char *names[MAX_SUGGESTIONS]; // the best first
    size_t distances[MAX_SUGGESTIONS];
};

void suggest_fini(struct suggestions *suggestions);

// Compares `name`, and keeps a copy of `shown` for it.
void suggest_offer(struct suggestions *suggestions, const char *name, const char *shown);

// Appends "; did you mean a, b or c?", if anything was near.
void suggest_print(const struct suggestions *suggestions, struct strbuf *text);

#define scoped_suggestions __attribute__((cleanup(suggest_fini))) struct suggestions
