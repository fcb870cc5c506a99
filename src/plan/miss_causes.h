// The table of the reasons why a pattern matches nothing, or less than was evidently meant. Each
// row names a cause and what mends it. session/causes.h has those that only a run can show.
#pragma once

#include "plan/rule.h"
#include "plan/searched.h"

struct miss {
    const struct pattern *pattern;
    const struct searched_images *images;
    bool may_search; // it is one of the first few, for which all symbols and DWARF may be read
};

// For a pattern that has matched nothing: appends the first cause that applies, if one does.
bool miss_causes_explain(const struct miss *miss, struct strbuf *text);
// The object whose missing names or debug information may be why, or NULL.
struct image *miss_causes_find_stripped(const struct miss *miss);

// For a pattern that has matched: appends a sentence on what it has lost all the same, if anything.
bool miss_causes_explain_loss(const struct miss *miss, struct strbuf *text);
// For one that has matched, and was never hit: a sentence on what the program may call instead.
bool miss_causes_explain_silence(const struct miss *miss, struct strbuf *text);
