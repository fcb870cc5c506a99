// Evaluates EXPR_CALLED_FROM, at a function's entry.
#pragma once

#include "abi/program.h"
#include "agent/fetch.h"

bool called_from_holds(const struct fetch *fetch, const struct hit *hit,
                       const struct program_expr *expr);
