// --called-from: which objects a rule keeps the calls of, and the condition that says so.
#pragma once

#include "image/address.h"
#include "plan/rule.h"

// Whether the rule keeps only the calls that this object makes, and perhaps some others do. For
// --libcalls without --called-from, that is the executable.
bool callers_include(const struct rule *rule, const struct image *image, bool is_main);

// Adds the key (abi/callers.h) of each rule for which that holds.
void callers_list_keys(const struct rules *rules, const struct image *image, bool is_main,
                       struct addresses *keys);

// The key of a symbol in a struct caller_table.
uint64_t callers_name_key(const char *symbol);

// What an entry must meet for the rule, or NULL.
const struct expr *callers_condition(const struct scope *scope, const struct rule *rule);
