// The unwind rule of an ordinary frame in a few bits, and the cache of those (abi/backtrace.h).
//
// An entry of the cache is one word, which has both the rule and its block's key; its set tells
// the place in the block. So whatever threads, signals and forks do, a reader sees a true entry or
// none.
#pragma once

#include "abi/backtrace.h"
#include "agent/runtime.h"

enum frame_kind {
    // The canonical frame address is `words` above the stack pointer or the frame pointer, and the
    // return address just below that.
    FRAME_ORDINARY,
    FRAME_OTHER,    // it takes agent/frame_step.h
    FRAME_NO_RULES, // the walk is cut here
    FRAME_FIRST,    // of its thread
};

enum { FRAME_RULE_BITS = 27, FRAME_WORDS_BITS = 16, FRAME_MAX_SAVED_WORDS = 15 };

union frame_rule {
    struct {
        uint32_t words : FRAME_WORDS_BITS;
        // These count words down from the canonical frame address.
        uint32_t lowest_saved : 4;
        uint32_t frame_pointer_at : 4; // 0 if the register is unchanged
        uint32_t is_by_frame_pointer : 1;
        uint32_t kind : 2;
    };
    uint32_t bits;
};

// `cache` may be NULL. Otherwise the rule is in it afterwards.
union frame_rule frame_rule_find(const struct agent *agent, struct unwind_cache *cache,
                                 const struct unwind_object *object, uint64_t pc);

// It does not depend on the object, so the processor need not wait to learn which that is.
static inline uint64_t *frame_rule_set(struct unwind_cache *cache, uint64_t pc)
{
    return cache->rules[(pc ^ pc / UNWIND_CACHE_SETS) % UNWIND_CACHE_SETS];
}

static inline bool frame_rule_recall(struct unwind_cache *cache, uint64_t pc, uint64_t key_bias,
                                     union frame_rule *rule)
{
    uint64_t *set = frame_rule_set(cache, pc), entry = load_relaxed(&set[0]);
    uint64_t key = pc / UNWIND_CACHE_SETS + key_bias;
    if (__builtin_expect(entry >> FRAME_RULE_BITS != key, 0))
        entry = load_relaxed(&set[1]);
    rule->bits = (uint32_t)entry;
    return entry >> FRAME_RULE_BITS == key;
}
