// Finds what a set of patterns matches in an image, in one walk over its symbols. Names are looked
// up in a table of the patterns, and a symbol is demangled only if it holds a word of one of them,
// so the time grows with the symbols plus the patterns. Only globs are tried one by one.
#pragma once

#include "base/vec.h"
#include "event/event.h"
#include "match/pattern.h"

struct match {
    uint64_t address; // of the symbol, without the pattern's offset; or the pattern's address
    struct pattern *pattern;
    const struct symbol *symbol; // NULL if it was matched by address, or has no name
    enum match_rank rank;
    bool is_spelled_out; // the pattern is the whole symbol, clone suffix and all
    bool is_inlined;     // the symbol is one of `struct inlined_names`
};

struct matches {
    VEC_OF(struct match);
};

struct patterns {
    VEC_OF(struct pattern *);
};

// Functions that were inlined, each as a symbol with its mangled or else its qualified name.
struct inlined_names {
    VEC_OF(struct symbol);
};

// A zeroed matcher is empty. It borrows its patterns.
struct matcher {
    struct patterns patterns;
    struct map keys;              // a spelling -> the patterns that it may stand for
    bool initials[UINT8_MAX + 1]; // whether a key starts with that byte
    struct arena arena;
    bool has_parameter_lists, has_type_arguments;
};

void matcher_add(struct matcher *matcher, struct pattern *pattern);
void matcher_fini(struct matcher *matcher);

// Fills `matches`, by address. A pattern that has matched a name exactly, here or in an earlier
// image, is no longer a glob, nor the suffix of a qualified name. `inlined` may be NULL, and is
// only for the patterns that take it.
void matcher_find_with(struct matcher *matcher, struct image *image, bool is_main,
                       const struct inlined_names *inlined, struct matches *matches);

static inline void matcher_find(struct matcher *matcher, struct image *image, bool is_main,
                                struct matches *matches)
{
    matcher_find_with(matcher, image, is_main, NULL, matches);
}

// Sets each pattern's `best` to how closely its name matches the symbol or an alias of `subject`.
// Offsets and addresses are the caller's to compare.
void matcher_rank_subject(struct matcher *matcher, const struct subject *subject);

// Calls `visit` for each symbol of the image and of its debug file.
void matcher_each_symbol(struct image *image,
                         void (*visit)(void *context, const struct symbol *symbol), void *context);
bool matcher_is_code(const struct image *image, const struct symbol *symbol);
// Whether the compiler split the symbol's code off a function, as a .part or as a .cold.
bool matcher_is_fragment(const char *symbol);
bool matcher_is_cold(const char *symbol);

// What stands for the name of a function that has none. As a pattern, it finds the function again.
const char *matcher_name_for_address(struct arena *arena, uint64_t address);
