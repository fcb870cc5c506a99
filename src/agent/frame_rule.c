#include "agent/frame_rule.h"

#include "agent/cfi.h"
#include "agent/go_frames.h"

enum { WORD = sizeof(uint64_t) };

// How many words below the canonical frame address the register is saved: 0 if it takes no read,
// and too many if it takes anything else.
static uint32_t saved_at(const struct cfi_rules *rules, unsigned number)
{
    int32_t offset = rules->operands[number];
    if (rules->kinds[number] == RULE_SAME || rules->kinds[number] == RULE_UNDEFINED)
        return 0;
    return rules->kinds[number] == RULE_AT_OFFSET && offset < 0 && offset % WORD == 0
               ? (uint32_t) - (offset / WORD)
               : UINT32_MAX;
}

static union frame_rule condense(const struct cfi_rules *rules)
{
    const union frame_rule other = {.kind = FRAME_OTHER};
    uint32_t lowest = 0, bytes = (uint32_t)rules->frame_operand;
    for (unsigned number = 0; number < CPU_UNWOUND_REGISTERS; number++)
        lowest = saved_at(rules, number) > lowest ? saved_at(rules, number) : lowest;
    bool by_frame_pointer = rules->frame_register == CPU_FRAME_REGISTER;
    if (rules->is_signal_frame || lowest > FRAME_MAX_SAVED_WORDS ||
        (!by_frame_pointer && rules->frame_register != CPU_STACK_REGISTER))
        return other;
    if (rules->kinds[CPU_PC_REGISTER] == RULE_UNDEFINED && !lowest)
        return (union frame_rule){.kind = FRAME_FIRST};
    if (saved_at(rules, CPU_PC_REGISTER) != 1 || rules->kinds[CPU_STACK_REGISTER] != RULE_SAME ||
        rules->kinds[CPU_FRAME_REGISTER] == RULE_UNDEFINED || bytes % WORD ||
        bytes / WORD >> FRAME_WORDS_BITS)
        return other;
    return (union frame_rule){
        .words = bytes / WORD % (1 << FRAME_WORDS_BITS),
        .kind = FRAME_ORDINARY,
        .is_by_frame_pointer = by_frame_pointer,
        .lowest_saved = lowest & FRAME_MAX_SAVED_WORDS,
        .frame_pointer_at = saved_at(rules, CPU_FRAME_REGISTER) & FRAME_MAX_SAVED_WORDS,
    };
}

static union frame_rule find_go_rule(const struct unwind_go *go, uint64_t pc)
{
    struct go_frame frame;
    if (!go_frames_find(go, pc, &frame))
        return (union frame_rule){.kind = FRAME_NO_RULES};
    uint64_t words = frame.bytes / WORD + 1;
    if (frame.part != GO_PART_ORDINARY || words >> FRAME_WORDS_BITS)
        return (union frame_rule){.kind = FRAME_OTHER};
    if (frame.flags & (GO_FRAME_IS_FIRST | GO_FRAME_WRITES_STACK_POINTER))
        return (union frame_rule){.kind = frame.flags & GO_FRAME_IS_FIRST ? FRAME_FIRST
                                                                          : FRAME_NO_RULES};
    // A frame starts with the caller's frame pointer.
    return (union frame_rule){.words = words % (1 << FRAME_WORDS_BITS),
                              .kind = FRAME_ORDINARY,
                              .lowest_saved = frame.bytes ? 2 : 1,
                              .frame_pointer_at = frame.bytes ? 2 : 0};
}

union frame_rule frame_rule_find(const struct agent *agent, struct unwind_cache *cache,
                                 const struct unwind_object *object, uint64_t pc)
{
    const union frame_rule none = {.kind = FRAME_NO_RULES};
    if (direct_reads_has_hole(&agent->direct, unwind_object_rules(agent, object)))
        return none;
    uint64_t key_bias = cache ? cache->key_biases[object - agent->objects] : 0;
    union frame_rule rule;
    if (cache && frame_rule_recall(cache, pc, key_bias, &rule))
        return rule;
    struct cfi_rules rules;
    const struct unwind_go *go = unwind_object_go(agent, object);
    rule = go ? find_go_rule(go, pc) : none;
    if (rule.kind == FRAME_NO_RULES && cfi_find_rules(object, pc, &rules))
        rule = condense(&rules);
    uint64_t key = pc / UNWIND_CACHE_SETS + key_bias;
    if (cache && !(key >> (64 - FRAME_RULE_BITS))) {
        uint64_t *set = frame_rule_set(cache, pc);
        store_relaxed(&set[1], load_relaxed(&set[0]));
        store_relaxed(&set[0], key << FRAME_RULE_BITS | rule.bits % (1 << FRAME_RULE_BITS));
    }
    return rule;
}
