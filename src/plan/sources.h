// --source: the functions that DWARF says are defined in certain files.
#pragma once

#include "plan/rule.h"
#include "types/dwarf_search.h"

// A `source_test` for a rule's glob. One without a slash sees the file's name. One with a slash
// sees the whole path and each of its ends, and names a folder if the slash is last.
bool sources_glob_matches(const char *path, const void *glob);

// Whether the rule is a --source that is looked for in this object. A library's separate debug file
// is slow to read and seldom meant, so that is left alone once the executable has had the file.
bool sources_cover(const struct rule *rule, const struct image *image, bool is_main);

// Adds a match for each such function, as a glob would.
void sources_find(const struct rules *rules, struct image *image, bool is_main,
                  struct debug_info *info, struct matches *matches);
