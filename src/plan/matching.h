// Matches the patterns of a plan in one object after another, which the matcher alone cannot: a
// name is taken as a suffix only if no object has it in full, and the library that has may not have
// been planned yet.
#pragma once

#include "plan/rule.h"
#include "plan/searched.h"

// As matcher_find_with(), for one of the matchers of `rules`. `inlined` may be NULL.
void matching_find(struct rules *rules, struct matcher *matcher, struct image *image, bool is_main,
                   const struct inlined_names *inlined, struct matches *matches);

// Fills `names` in the order of debug_info_list_inlined().
void matching_list_inlined(struct values *values, struct inlined_names *names);
// Whether the pattern would match an inlined function of the object, if it took those.
bool matching_has_inlined(const struct pattern *pattern, const struct searched_image *searched);

// Adds those of `patterns` that match, and not just as a suffix, in a library that `program` needs.
// The patterns themselves stay as they are.
void matching_preview(const struct image *program, const struct patterns *patterns,
                      struct patterns *found);

// Adds a sentence for each pattern that has been taken as a suffix of more names since last time.
void matching_list_suffixes(struct rules *rules, struct strings *sentences);
