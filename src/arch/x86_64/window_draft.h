// Says which instructions one attempt at a window would take, and whether they may move. It claims
// nothing. A call that fails may leave its reason in `windows->refusal`.
#pragma once

#include "arch/x86_64/references.h"
#include "arch/x86_64/windows.h"

enum { WINDOW_MAX_INSTRUCTIONS = 32 };

// What a window may resort to.
struct tactic {
    uint8_t jump_size;
    bool moves_call; // which costs a mispredicted return each time
    bool redirects;  // branches that lead inside it
    bool insists;    // takes donors, and moves what is better left in place
};

struct attempt {
    uint64_t start, least_end;
    struct tactic tactic;
    bool moves_all; // up to `least_end`
    unsigned depth;
};

struct window_draft {
    struct instruction instructions[WINDOW_MAX_INSTRUCTIONS];
    size_t count;
    uint64_t start, end;
    bool is_last_in_place;
};

// Collects the instructions, taking in each window that they touch.
bool window_draft_gather(struct windows *windows, const struct attempt *attempt,
                         struct window_draft *draft);

// Adds the direct branches that lead inside. Fails if there may be any other way in.
bool window_draft_find_intruders(struct windows *windows, const struct window_draft *draft,
                                 struct branches *intruders);

// See relocate_with_alias().
bool window_draft_needs_alias(const struct windows *windows, const struct instruction *instruction);
