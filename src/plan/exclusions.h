// What --exclude takes out of one object. It goes by code, so a function goes if any of its names
// matches; the pattern that chose it then remembers that, for the summary.
#pragma once

#include "plan/folds.h"
#include "plan/rule.h"

// A zeroed one is empty.
struct exclusions {
    struct map places;
    struct arena arena;
};

void exclusions_fini(struct exclusions *exclusions);
#define scoped_exclusions __attribute__((cleanup(exclusions_fini))) struct exclusions

// Adds each function that an exclude matches. With `folds`, a folded function goes alone.
void exclusions_find(struct exclusions *exclusions, struct rules *rules, struct image *image,
                     bool is_main, struct folds *folds);
// The place of a folded function, or for NULL that address.
static inline uint64_t exclusions_place(const struct fold_member *member, uint64_t address)
{
    return member ? (uintptr_t)member | 1ULL << 63 : address;
}

// `place` is an address, or any other number that stands for code.
void exclusions_add(struct exclusions *exclusions, uint64_t place, const struct match *match);

bool exclusions_have(const struct exclusions *exclusions, uint64_t place, const struct rule *rule);
// The same, and the pattern of `match` notes the outcome. `symbol` is the name by which the user
// knows the function, or NULL. Text lives in `arena`.
bool exclusions_apply(const struct exclusions *exclusions, uint64_t place,
                      const struct match *match, const struct symbol *symbol, struct arena *arena);
