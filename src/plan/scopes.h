// Gives each probe the scopes (abi/scope.h) that it opens and tests, by its rules.
#pragma once

#include "plan/classes.h"
#include "plan/probe.h"
#include "plan/targets.h"

// Gives a probe's classes the test that its deciding rules ask for.
void scopes_add_test(const struct rules *all, const struct rule_list *rules, size_t deciding_count,
                     const struct classes *classes);

// Has a function's probe open the scopes whose patterns match it. `is_chosen` says that a rule
// other than theirs has made the classes.
void scopes_add_opening(const struct probe_target *target, bool is_chosen,
                        const struct classes *classes);

// Refuses an object whose probes have scopes, and cannot have.
MUST_USE struct error *scopes_check(const struct rules *rules, const struct image *image,
                                    const struct object_plan *result);
