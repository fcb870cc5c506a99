// The table of the reasons why `show`, `report` or `export` has nothing to show.
#pragma once

#include "reader/selection.h"

// Says the first that applies, if the view was empty. `had_no_use` is the view's `is_empty`.
void empty_view_explain(const struct trace *trace, const struct selection *selection,
                        const struct selection_outcome *outcome, bool had_no_use);
