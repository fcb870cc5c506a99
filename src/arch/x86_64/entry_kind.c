#include "arch/x86_64/entry_kind.h"

#include "arch/analysis.h"
#include "arch/x86_64/cold_name.h"
#include "arch/x86_64/frame_use.h"
#include "arch/x86_64/references.h"
#include "arch/x86_64/scan.h"
#include "arch/x86_64/slots.h"
#include "image/unwind.h"

#include <dwarf.h>
#include <string.h>

struct classification {
    enum entry_kind kind;
    const char *reason;
    bool affects_callers; // of every kind, not only those that end by jumping to it
};

static const char part_reason[] = "it is a part of another function";

static const struct classification
    ordinary = {ENTRY_CALL, NULL, false},
    returns_twice = {ENTRY_KEEP_RETURN, "it can return twice", false},
    knows_caller = {ENTRY_KEEP_RETURN, "it uses its return address", false},
    unwinds = {ENTRY_KEEP_RETURN, "it unwinds the stack from its own frame", false},
    hands_over = {ENTRY_KEEP_RETURN, "it jumps to a function that uses its return address", false},
    switches = {ENTRY_KEEP_RETURN, "it switches stacks without saving r15", false},
    borrows_r15 = {ENTRY_KEEP_RETURN, "it shares r15 with its caller", true},
    lends_r15 = {ENTRY_KEEP_RETURN, "it calls a function that shares r15 with its caller", true},
    reads_return = {ENTRY_KEEP_RETURN, "it uses its return address", false},
    in_go = {ENTRY_KEEP_RETURN, "Go moves stacks and reads return addresses", false},
    is_start = {ENTRY_NO_CALL, "a program or thread starts there, with no caller", false},
    is_part = {ENTRY_NO_CALL, part_reason, false},
    is_prying_part = {ENTRY_NO_CALL, part_reason, false},
    is_glue = {ENTRY_NO_CALL, "it is glue that is not called like a function", false},
    is_fenced = {ENTRY_NO_CALL, "it is fenced off with traps, as code for a simulator is", false},
    is_astray = {ENTRY_NO_CALL, "its symbol points into the middle of an instruction", false},
    ends_signal = {ENTRY_NO_CALL, "signal handlers return to it", false};

// Names are compared without their leading underscores. A final `*` stands for any ending.
static const struct {
    const char *name;
    const struct classification *classification;
    bool needs_underscore; // without one, the name is free for any program to use
} known_names[] = {
    {"setjmp", &returns_twice, false},
    {"sigsetjmp", &returns_twice, false},
    {"sigsetjmp_cancel", &returns_twice, false},
    {"vfork", &returns_twice, false},
    {"getcontext", &returns_twice, false},
    {"swapcontext", &returns_twice, false},
    {"ITM_beginTransaction", &returns_twice, true},
    {"dlopen", &knows_caller, false},
    {"dlmopen", &knows_caller, false},
    {"dlsym", &knows_caller, false},
    {"dlvsym", &knows_caller, false},
    {"dl_iterate_phdr", &knows_caller, false},
    {"mcount", &knows_caller, false},
    {"fentry__", &knows_caller, true},
    {"dl_mcount_wrapper*", &knows_caller, true},
    {"morestack*", &knows_caller, true},
    {"Unwind_RaiseException", &unwinds, true},
    {"Unwind_Resume*", &unwinds, true},
    {"Unwind_ForcedUnwind", &unwinds, true},
    {"Unwind_Backtrace", &unwinds, true},
    {"unw_getcontext", &unwinds, false},
    {"Ux86_64_getcontext*", &unwinds, true},
    {"backtrace", &unwinds, false},
    {"start", &is_start, true},
    {"dl_start_user", &is_start, true},
    {"dlstart", &is_start, true},
    {"start_context", &is_start, true},
    {"restore_rt", &ends_signal, true},
    {"dl_runtime_resolve*", &is_glue, true},
    {"dl_runtime_profile*", &is_glue, true},
    {"dl_tlsdesc_*", &knows_caller, true},
    {"x86_indirect_thunk*", &is_glue, true},
    {"x86_return_thunk", &is_glue, true},
    {"llvm_retpoline_*", &is_glue, true},
    {"cp_begin", &is_part, true},
    {"cp_end", &is_part, true},
    {"cp_cancel", &is_part, true},
};

static const struct classification *judge_name(const char *name)
{
    const char *stem = name;
    while (*stem == '_')
        stem++;
    for (size_t i = 0; i < COUNT_OF(known_names) && *stem; i++) {
        const char *known = known_names[i].name;
        if (known[0] != stem[0] || known[1] != stem[1] ||
            (known_names[i].needs_underscore && stem == name))
            continue;
        size_t length = strcspn(known, "*");
        if (strncmp(stem, known, length) == 0 && (known[length] || !stem[length]))
            return known_names[i].classification;
    }
    return is_cold_name(name) ? &is_part : NULL;
}

// The usual entry says that the return address is on top, and changes that only further on.
static bool starts_plainly(const struct unwind_entry *entry)
{
    enum { DWARF_RIP = 16, OPERAND_BITS = 0x3f };
    static const uint8_t usual[] = {DW_CFA_def_cfa, DWARF_RSP, 8, DW_CFA_offset | DWARF_RIP, 1,
                                    DW_CFA_nop};
    if (entry->common_rules.size < sizeof usual ||
        memcmp(entry->common_rules.bytes, usual, sizeof usual) != 0)
        return false;
    uint8_t first = entry->own_rules.size ? entry->own_rules.bytes[0] : DW_CFA_nop;
    return first <= DW_CFA_advance_loc4 ||
           ((first & ~OPERAND_BITS) == DW_CFA_advance_loc && first & OPERAND_BITS);
}

static bool is_fresh_frame(const struct unwind_frame *frame)
{
    return frame->base_register == DWARF_RSP && frame->base_offset == 8 &&
           frame->is_return_in_frame && frame->return_offset == -8;
}

static const struct classification *judge_unwind_entry(struct image *image, uint64_t address)
{
    const struct unwind_entry *entry = unwind_entry_at(image, address);
    if (entry && entry->is_signal_frame)
        return &ends_signal;
    if (!entry || (entry->address == address && starts_plainly(entry)))
        return NULL;
    struct unwind_frame frame;
    if (!unwind_frame_at(image, address, &frame))
        return &is_part;
    return is_fresh_frame(&frame) ? NULL : frame.is_return_in_frame ? &is_part : &is_start;
}

// A jump through a slot with data after it, in code with no unwind rules, is an entry of some
// runtime's own PLT. The runtime reads the jump to find the slot, as Mono does.
static bool is_runtimes_stub(struct code *code, const struct function *function)
{
    struct instruction jump;
    return !function->is_size_guessed && !image_facts(code->image)->is_go &&
           !unwind_entry_at(code->image, function->address) &&
           code_decode(code, function->address, &jump) && jump.flow == FLOW_INDIRECT_JUMP &&
           jump.field_size && jump.size < function->size;
}

// Valgrind gives its guest such pages of its own code, and simulates only what is in them.
static bool is_fenced_off(struct code *code, const struct function *function)
{
    enum { REACH = 2048, TRAP_COUNT = 64 };
    const struct image_facts *facts = image_facts(code->image);
    const uint8_t *before = facts->header->e_type == ET_EXEC && !facts->interpreter
                                ? image_bytes(code->image, function->address - REACH, REACH)
                                : NULL;
    if (!before)
        return false;
    uint8_t traps[TRAP_COUNT][2];
    for (size_t i = 0; i < TRAP_COUNT; i++)
        memcpy(traps[i], (const uint8_t[]){OPCODE_ESCAPE, 0x0b}, sizeof *traps); // ud2
    return memmem(before, REACH, traps, sizeof traps);
}

static const struct classification *judge_first_bytes(struct code *code,
                                                      const struct function *function)
{
    // mov rax, SYS_rt_sigreturn; syscall
    static const uint8_t sigreturn[] = {0x48, 0xc7,          0xc0,          15, 0, 0,
                                        0,    OPCODE_ESCAPE, OPCODE_SYSCALL};
    const uint8_t *bytes = image_bytes(code->image, function->address, sizeof sigreturn);
    if (bytes && memcmp(bytes, sigreturn, sizeof sigreturn) == 0)
        return &ends_signal;
    if (scan_is_made_up_caller(code, function->address))
        return &is_start;
    if (is_runtimes_stub(code, function))
        return &is_glue;
    if (is_fenced_off(code, function))
        return &is_fenced;
    // A retpoline calls into itself, and stands in for jumps within functions too.
    bool calls_inside = bytes && bytes[0] == OPCODE_CALL && function->size > NEAR_JUMP_SIZE &&
                        read_distance(bytes + 1) - 1 < function->size - NEAR_JUMP_SIZE - 1;
    return calls_inside ? &is_glue : NULL;
}

// Only a symbol says that this function exists, and the code before it says otherwise. Zeros may be
// padding.
static bool splits_instruction(struct code *code, const struct function *function)
{
    struct chunk *before =
        function->is_size_guessed ? code_chunk_at(code, function->address - 1) : NULL;
    if (!before || before->end != function->address || code_decode_chunk(code, before))
        return false;
    uint64_t start = before->decoded_end, size = function->address + function->size - start;
    const uint8_t *bytes = image_bytes(code->image, start, size);
    struct instruction split;
    return bytes && *bytes && instruction_decode(bytes, size, start, &split) &&
           !references_is_branched_to(code, function);
}

static const struct classification *judge(struct code *code, const struct function *function,
                                          unsigned depth);

static const struct classification *judge_address(struct code *code, uint64_t address,
                                                  unsigned depth)
{
    const struct chunk *chunk = code_chunk_at(code, address);
    return chunk && chunk->function && chunk->address == address
               ? judge(code, chunk->function, depth)
               : &ordinary;
}

static const struct classification *judge_slot(struct code *code, struct slot slot, unsigned depth)
{
    const struct classification *classification = slot.name ? judge_name(slot.name) : NULL;
    return classification ? classification
           : slot.address ? judge_address(code, slot.address, depth)
                          : &ordinary;
}

// A tail call hands over the return address, and any call hands over R15.
static const struct classification *judge_callees(struct code *code,
                                                  const struct function *function,
                                                  const struct frame_use *use, unsigned depth)
{
    vec_each (target, &use->tail_callees) {
        const struct chunk *chunk = code_chunk_at(code, *target);
        if (!chunk)
            continue;
        const struct classification *classification =
            chunk->function ? judge(code, chunk->function, depth)
                            : judge_slot(code, slots_find_behind(code, *target), depth);
        bool matters =
            classification->kind == ENTRY_KEEP_RETURN || classification == &is_prying_part;
        if (matters && frame_use_confirms(code, function, *target))
            return classification->affects_callers     ? classification
                   : classification == &is_prying_part ? &reads_return
                                                       : &hands_over;
    }
    vec_each (slot, &use->tail_slots)
        if (judge_slot(code, slots_find(code, *slot), depth)->kind == ENTRY_KEEP_RETURN &&
            frame_use_confirms(code, function, *slot))
            return &hands_over;
    if (!use->saves_r15)
        vec_each (target, &use->callees)
            if (judge_address(code, *target, depth)->affects_callers &&
                frame_use_confirms(code, function, *target))
                return &lends_r15;
    return &ordinary;
}

static const struct classification *judge_code(struct code *code, const struct function *function,
                                               unsigned depth)
{
    struct frame_use use = {0};
    frame_use_read(code, function, &use);
    const struct classification *classification = &reads_return;
    if (!use.touches_return_address && use.switches_stacks && !use.saves_r15)
        classification = &switches;
    else if (!use.touches_return_address)
        classification =
            use.borrows_r15 ? &borrows_r15 : judge_callees(code, function, &use, depth + 1);
    frame_use_fini(&use);
    return classification;
}

static const struct classification *judge_names(const struct function *function)
{
    const struct classification *classification = NULL;
    for (size_t i = 0; i < function->symbol_count && !classification; i++)
        classification = judge_name(function->symbols[i]->name);
    return classification;
}

// A function that only a debug file knows has no chunk of its own.
static struct chunk *own_chunk(struct code *code, const struct function *function,
                               struct chunk *spare)
{
    struct chunk *chunk = code_chunk_at(code, function->address);
    return chunk && chunk->address == function->address ? chunk : spare;
}

// Goes by how the function is entered, and not by what it does then.
static const struct classification *judge_entry(struct code *code, const struct function *function)
{
    const struct image_facts *facts = image_facts(code->image);
    struct chunk *chunk = own_chunk(code, function, &(struct chunk){0});
    // A debug file may add names to those from which the cached classification was made.
    bool is_own = function == chunk->function;
    const struct classification *classification =
        is_own && chunk->has_plain_names ? NULL : judge_names(function);
    chunk->has_plain_names |= is_own && !classification;
    if (classification || chunk->entry_classification)
        return classification ? classification : chunk->entry_classification;
    if (function->address == facts->header->e_entry && !facts->soname)
        classification = &is_start;
    if (!classification && facts->is_go)
        classification = judge_first_bytes(code, function) ?: &in_go;
    classification =
        classification ? classification : judge_unwind_entry(code->image, function->address);
    classification = classification ? classification : judge_first_bytes(code, function);
    if (!classification && splits_instruction(code, function))
        classification = &is_astray;
    if (!classification && references_is_part(code, function))
        classification = &is_part;
    return chunk->entry_classification = classification ? classification : &ordinary;
}

static const struct classification *judge(struct code *code, const struct function *function,
                                          unsigned depth)
{
    enum { MAX_DEPTH = 200 };
    struct chunk *chunk = own_chunk(code, function, &(struct chunk){0});
    if (chunk->classification || depth > MAX_DEPTH)
        return chunk->classification ? chunk->classification : &ordinary;
    chunk->classification = &ordinary; // what a cycle of calls finds

    const struct classification *classification = judge_entry(code, function);
    if (classification == &ordinary)
        classification = judge_code(code, function, depth);
    if (classification == &is_part && frame_use_part_reads_return(code, function))
        classification = &is_prying_part;
    return chunk->classification = classification;
}

const char *analysis_refuse_entry(struct image *image, const struct function *function)
{
    const struct classification *classification = judge_entry(code_of(image), function);
    return classification->kind == ENTRY_NO_CALL ? classification->reason : NULL;
}

enum entry_kind analysis_entry_kind(struct image *image, const struct function *function,
                                    const char **reason)
{
    const struct classification *classification =
        judge_names(function) ?: judge(code_of(image), function, 0);
    if (classification->reason)
        *reason = classification->reason;
    return classification->kind;
}

bool entry_kind_is_read_by_runtime(struct code *code)
{
    for (; code->stubless_count < code->function_count; code->stubless_count++)
        if (is_runtimes_stub(code, &code->functions[code->stubless_count]))
            return true;
    return false;
}

enum conduct entry_kind_conduct(struct code *code, const struct function *function)
{
    const struct classification *classification = judge(code, function, 0);
    if (classification == &ordinary || classification == &is_part || classification == &lends_r15)
        return CONDUCT_ORDINARY;
    bool is_own_way = classification == &reads_return || classification == &switches ||
                      classification == &borrows_r15;
    return is_own_way ? CONDUCT_OWN_CONVENTION : CONDUCT_SPECIAL;
}

bool analysis_is_called_directly(struct image *image, const struct function *function)
{
    return references_is_branched_to(code_of(image), function);
}
