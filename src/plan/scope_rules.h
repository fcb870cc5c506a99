// Turns --under and --prune into rules: one for each pattern, which opens its scope (abi/scope.h).
#pragma once

#include "plan/rule.h"

// Comes after rules_read(). It also gives each rule there the scopes that it needs and forbids.
MUST_USE struct error *scope_rules_add(struct rules *rules, const struct request *request);
