// Where the sentences for the user go: graft's stderr, a client's reply, or a background graft's
// notes. Code below the commands prints nothing; it takes a reporter as an argument.
#pragma once

#include "base/error.h"
#include "base/map.h"

struct reporter {
    void (*say)(void *context, const char *sentence);
    void *context;
    struct map said; // the sentences that are said only once
};

void reporter_fini(struct reporter *reporter);
#define scoped_reporter __attribute__((cleanup(reporter_fini))) struct reporter

PRINTF_LIKE(2) void reporter_say(struct reporter *reporter, const char *format, ...);
void reporter_say_once(struct reporter *reporter, const char *sentence);

// Says what could not be done, and frees `error`, which may be NULL.
void reporter_warn(struct reporter *reporter, struct error *error);
void reporter_warn_once(struct reporter *reporter, struct error *error);

// The message and its hint as one sentence, for the caller to free.
NEVER_NULL char *reporter_word_error(const struct error *error);
