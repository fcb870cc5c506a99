// What --libcalls records of a function whose types nothing tells: the registers that most likely
// hold its arguments and its result, all marked as guessed.
#pragma once

#include "plan/libc_fields.h"
#include "plan/rule.h"

// Returns false, and adds nothing, if the function has types or another option has chosen it.
bool untyped_fields_add(const struct call_fields *call, const struct rule_list *rules);
