#include "arch/x86_64/windows.h"

#include "arch/x86_64/entry_kind.h"
#include "arch/x86_64/flow.h"
#include "arch/x86_64/go_loops.h"
#include "arch/x86_64/go_red_zone.h"
#include "arch/x86_64/padding.h"
#include "arch/x86_64/references.h"
#include "arch/x86_64/scan.h"
#include "arch/x86_64/shadow_stack.h"
#include "image/unwind.h"

enum {
    MAX_INSTRUCTIONS = 32, // in one window
    MAX_HEAD_START = 16,   // bytes by which a window may start before its site
    MAX_DEPTH = 2,         // of windows made for the branches into other windows
    MAX_ATTEMPTS = 3000,   // for one site
};

// What a window may resort to.
struct tactic {
    uint8_t jump_size;
    bool moves_call; // which costs a mispredicted return each time
    bool redirects;  // branches that lead inside it
    bool insists;    // takes donors, and moves what is better left in place
};

// The least invasive come first.
static const struct tactic tactics[] = {
    {NEAR_JUMP_SIZE, .moves_call = false},
    {SHORT_JUMP_SIZE, .moves_call = false},
    {NEAR_JUMP_SIZE, .moves_call = true, .redirects = true},
    {SHORT_JUMP_SIZE, .moves_call = true, .redirects = true},
    {NEAR_JUMP_SIZE, .moves_call = true, .redirects = true, .insists = true},
    {SHORT_JUMP_SIZE, .moves_call = true, .redirects = true, .insists = true},
};

struct attempt {
    uint64_t start, least_end;
    struct tactic tactic;
    bool moves_all; // up to `least_end`
    unsigned depth;
};

struct window_draft {
    struct instruction instructions[MAX_INSTRUCTIONS];
    size_t count;
    uint64_t start, end;
    bool is_last_in_place;
};

// One step to take back: an entry of a map, or else a mark.
struct window_change {
    struct map *map;
    struct marks *marks;
    uint64_t address;
    void *previous;
};

static const char too_short[] = "too short for a jump, with no spare bytes near it";
static const char entered[] = "other code enters the bytes that a jump would cover";
static const char call_must_stay[] =
    "a call there would have to move, which breaks a shadow stack; "
    "if the program has none, set GRAFT_SHADOW_STACKS=off";

static void put(struct windows *windows, struct map *map, uint64_t address, void *value)
{
    vec_push(
        &windows->changes,
        (struct window_change){.map = map, .address = address, .previous = map_get(map, address)});
    map_put(map, address, value);
}

static void claim(struct windows *windows, struct marks *marks, uint64_t start, size_t size)
{
    for (uint64_t address = start; address < start + size; address++) {
        if (!marks_has(marks, address))
            vec_push(&windows->changes, (struct window_change){.marks = marks, .address = address});
        marks_put(marks, address, true);
    }
}

static void take_back(struct windows *windows, size_t kept)
{
    while (windows->changes.count > kept) {
        const struct window_change *change = &windows->changes.items[--windows->changes.count];
        if (change->marks)
            marks_put(change->marks, change->address, false);
        else if (change->previous)
            map_put(change->map, change->address, change->previous);
        else
            map_remove(change->map, change->address);
    }
}

// The first obstacle is the one to report: it is that of the plainest window.
static bool refuse(struct windows *windows, const char *reason)
{
    windows->refusal = windows->refusal ? windows->refusal : reason;
    return false;
}

// Go turns a fault into a panic, and gives up if it does not know the faulting address.
static bool may_fault_on_nil(const struct instruction *instruction)
{
    struct full_instruction full;
    instruction_expand(instruction, &full);
    for (size_t i = 0; i < full.info.operand_count && !instruction_is_filler(instruction); i++) {
        const ZydisDecodedOperand *operand = &full.operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
            operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN || operand->mem.segment == ZYDIS_REGISTER_FS)
            continue;
        // The prologue compares the stack pointer with a limit in the goroutine, which is in R14.
        ZydisRegister base = operand->mem.base;
        bool is_stack_check = instruction->mnemonic == ZYDIS_MNEMONIC_CMP &&
                              (base == ZYDIS_REGISTER_R14 ||
                               operand_is_register(&full.operands[0], ZYDIS_REGISTER_RSP));
        if (base != ZYDIS_REGISTER_RSP && base != ZYDIS_REGISTER_RIP && !is_stack_check)
            return true;
    }
    return false;
}

static bool needs_alias(const struct windows *windows, const struct instruction *instruction)
{
    return image_facts(windows->code->image)->is_go && may_fault_on_nil(instruction);
}

// An alias is pushed, which would damage the red zone of C code. Only that has unwind entries.
static bool can_have_alias(const struct windows *windows, const struct instruction *instruction)
{
    struct full_instruction full;
    instruction_expand(instruction, &full);
    for (size_t i = 0; i < full.info.operand_count; i++)
        if (operand_is_register(&full.operands[i], ZYDIS_REGISTER_RSP))
            return false;
    return instruction->flow == FLOW_ON && !instruction->is_stack_based &&
           !unwind_entry_at(windows->code->image, instruction->address);
}

static bool may_move(struct windows *windows, const struct instruction *instruction,
                     const struct tactic *tactic)
{
    if (!instruction->is_movable)
        return refuse(windows, "an instruction there can't be moved");
    if (windows->keeps_calls && instruction_is_call(instruction))
        return refuse(windows, call_must_stay);
    if (instruction_is_call(instruction) && tactic->moves_call &&
        !unwind_entry_at(windows->code->image, instruction->address) &&
        entry_kind_is_read_by_runtime(windows->code))
        return refuse(windows, "a call there would have to move, and its runtime reads calls");
    if (needs_alias(windows, instruction))
        return can_have_alias(windows, instruction)
                   ? tactic->insists
                   : refuse(windows, "Go must see a nil check there at its own address");
    // A thread that waits in a system call or takes a signal should be where unwinders know it.
    bool is_better_in_place =
        instruction->flow == FLOW_SYSCALL || instruction->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
        (instruction->flow == FLOW_TRAP &&
         instruction->address < code_chunk_at(windows->code, instruction->address)->function_end);
    return (tactic->insists || !is_better_in_place) &&
           (tactic->moves_call || !instruction_is_call(instruction));
}

static bool may_stay(const struct windows *windows, const struct instruction *last,
                     uint64_t jump_end)
{
    if (last->address < jump_end || instruction_is_filler(last) ||
        marks_has_any(&windows->island_bytes, last->address, instruction_end(last)))
        return false;
    // A branch may have to be redirected later, but most calls never are.
    const struct chunk *callee =
        last->flow == FLOW_CALL ? code_chunk_at(windows->code, last->target) : NULL;
    if (callee && callee->function)
        return callee->address == last->target && !references_lists_calls(callee);
    return !instruction_is_direct(last) || callee;
}

// Collects the instructions, taking in each window that they touch.
static bool gather(struct windows *windows, const struct attempt *attempt,
                   struct window_draft *draft)
{
    const struct window *around = windows_at(windows, attempt->start);
    draft->start = draft->end = around ? around->address : attempt->start;
    draft->count = 0;
    const struct chunk *chunk = code_chunk_at(windows->code, draft->start);
    uint64_t jump_end = draft->start + attempt->tactic.jump_size;
    uint64_t end = attempt->least_end > jump_end ? attempt->least_end : jump_end;
    if (end > chunk->end || marks_has_any(&windows->island_bytes, draft->start, jump_end))
        return refuse(windows, too_short);

    do {
        struct instruction *next = &draft->instructions[draft->count];
        if (draft->count && instruction_is_call(next - 1))
            return refuse(windows, "a call returns into the bytes that a jump would cover");
        if (draft->count == MAX_INSTRUCTIONS || !code_find_start(windows->code, draft->end, next))
            return refuse(windows, too_short);
        const struct window *touched = windows_at(windows, next->address);
        end = touched && touched->end > end ? touched->end : end;
        draft->end = instruction_end(next);
        draft->count++;
    } while (draft->end < end);

    const struct instruction *last = &draft->instructions[draft->count - 1];
    draft->is_last_in_place =
        may_stay(windows, last, attempt->moves_all ? attempt->least_end : jump_end);
    for (size_t i = 0; i < draft->count - draft->is_last_in_place; i++)
        if (!may_move(windows, &draft->instructions[i], &attempt->tactic))
            return false;
    if (marks_has_any(&windows->code->data, draft->start + 1, draft->end))
        return refuse(windows, entered);
    if (marks_has_any(&windows->exits, draft->start + 1,
                      draft->is_last_in_place ? last->address : draft->end))
        return refuse(windows, "a thread may still be in an earlier probe there");
    return true;
}

static bool is_target(const struct branches *branches, uint64_t address)
{
    vec_each (branch, branches)
        if (branch->target == address)
            return true;
    return false;
}

static bool find_intruders(struct windows *windows, const struct window_draft *draft,
                           struct branches *intruders)
{
    // Code enters an instruction only to skip a LOCK, so a lone one saves the scan of the image.
    enum { PREFIX_LOCK = 0xf0 };
    if (draft->count == 1 && draft->instructions[0].bytes[0] != PREFIX_LOCK)
        return true;
    if (!references_find(windows->code, draft->start + 1, draft->end, intruders))
        return refuse(windows, entered);

    size_t at_boundaries = 0;
    bool is_reached = true;
    for (const struct instruction *at = draft->instructions + 1;
         at < draft->instructions + draft->count; at++) {
        vec_each (intruder, intruders)
            at_boundaries += intruder->target == at->address;
        if (is_reached && instruction_continues(at - 1))
            continue;
        // A signal handler can resume after a trap, in the copy as well as here.
        is_reached = (is_reached && at[-1].flow == FLOW_TRAP) || is_target(intruders, at->address);
        if ((!is_reached && !instruction_is_filler(at)) ||
            !padding_hides_no_entry(windows->code, at))
            return refuse(windows, too_short);
    }
    return at_boundaries == intruders->count || refuse(windows, entered);
}

static bool try_window(struct windows *windows, const struct attempt *attempt);
static bool place(struct windows *windows, const struct instruction *instruction, uint64_t earliest,
                  unsigned depth);

static bool is_free(const struct windows *windows, uint64_t address)
{
    return !marks_has_any(&windows->island_bytes, address, address + NEAR_JUMP_SIZE);
}

static bool find_padding(struct windows *windows, struct reach reach, struct island *island)
{
    scoped_vec struct addresses places = {0};
    padding_find(windows->code, reach, &places);
    vec_each (address, &places) {
        if (is_free(windows, *address) &&
            !marks_has_any(&windows->jump_bytes, *address, *address + NEAR_JUMP_SIZE)) {
            *island = (struct island){.address = *address};
            return true;
        }
    }
    return false;
}

// The donor must stay clear of the bytes from `start` to `end`, whose jump the island is for.
static bool find_donor(struct windows *windows, struct reach reach, uint64_t start, uint64_t end,
                       struct island *island)
{
    struct instruction at;
    for (uint64_t next = reach.first; next + NEAR_JUMP_SIZE <= reach.last;) {
        if (!code_find(windows->code, next, &at)) {
            next++;
            continue;
        }
        next = instruction_end(&at);
        uint64_t address = at.address + NEAR_JUMP_SIZE;
        while (!is_free(windows, address))
            address++;
        struct attempt donor = {at.address,
                                address + NEAR_JUMP_SIZE,
                                {NEAR_JUMP_SIZE, .moves_call = true},
                                .moves_all = true};
        bool is_clear = donor.least_end <= start || donor.start >= end;
        if (address >= reach.first && address <= reach.last && is_clear &&
            flow_reaches(windows->code, at.address) && try_window(windows, &donor)) {
            *island = (struct island){address, at.address};
            return true;
        }
    }
    return false;
}

static bool claim_island(struct windows *windows, uint64_t start, uint64_t branch_end, uint64_t end,
                         bool takes_donor, struct island *island)
{
    // A signal may find a thread on the island. Go dies if its tables say nothing of that address,
    // as in padding, or describe another frame there, as in a donor.
    if (image_facts(windows->code->image)->is_go)
        return refuse(windows, too_short);
    struct reach reach = reach_of_short_branch(branch_end);
    if (!find_padding(windows, reach, island) &&
        !(takes_donor && find_donor(windows, reach, start, end, island)))
        return refuse(windows, too_short);
    claim(windows, &windows->island_bytes, island->address, NEAR_JUMP_SIZE);
    return true;
}

// For the jump by which a Go function starts over with a larger stack. Within the function's check
// of its stack the frame is the same as at that jump, and Go does not preempt.
static bool claim_go_island(struct windows *windows, uint64_t head, struct island *island)
{
    uint64_t address = head + NEAR_JUMP_SIZE;
    struct attempt donor = {
        head, address + NEAR_JUMP_SIZE, {.jump_size = NEAR_JUMP_SIZE}, .moves_all = true};
    if (!image_facts(windows->code->image)->is_go || !is_free(windows, address) ||
        !go_loops_is_in_stack_check(windows, head, address) || !try_window(windows, &donor))
        return false;
    *island = (struct island){address, head};
    claim(windows, &windows->island_bytes, address, NEAR_JUMP_SIZE);
    return true;
}

static bool redirect(struct windows *windows, const struct instruction *branch, uint64_t loop_head,
                     unsigned depth, bool takes_donor)
{
    const struct redirect *earlier = map_get(&windows->redirects, branch->address);
    struct redirect *new = arena_new(&windows->arena, struct redirect);
    *new = earlier ? *earlier : (struct redirect){.branch = *branch};
    new->loop_head = loop_head ? loop_head : new->loop_head;

    uint64_t end = instruction_end(branch);
    bool is_done =
        earlier || branch->field_size > 1 || windows_at(windows, branch->address) ||
        claim_island(windows, branch->address, end, end, false, &new->island) ||
        (depth < MAX_DEPTH && place(windows, branch, 0, depth + 1)) ||
        (loop_head && claim_go_island(windows, loop_head, &new->island)) ||
        (takes_donor && claim_island(windows, branch->address, end, end, true, &new->island));
    if (is_done)
        put(windows, &windows->redirects, branch->address, new);
    return is_done;
}

static struct window *commit(struct windows *windows, const struct window_draft *draft,
                             const struct branches *intruders, struct island island)
{
    struct window *window = arena_new(&windows->arena, struct window);
    uint64_t *sources =
        intruders->count ? arena_alloc(&windows->arena, intruders->count, sizeof *sources) : NULL;
    for (size_t i = 0; i < intruders->count; i++)
        sources[i] = intruders->items[i].address;
    *window =
        (struct window){.address = draft->start,
                        .end = draft->end,
                        .island = island,
                        .moved = arena_alloc(&windows->arena, draft->count, sizeof(struct moved)),
                        .count = draft->count,
                        .is_last_in_place = draft->is_last_in_place,
                        .intruders = sources,
                        .intruder_count = intruders->count};
    for (size_t i = 0; i < draft->count; i++) {
        window->moved[i].instruction = draft->instructions[i];
        window->moved[i].needs_alias = needs_alias(windows, &draft->instructions[i]);
        put(windows, &windows->by_instruction, draft->instructions[i].address, window);
    }
    return window;
}

static bool is_inside(const struct window_draft *draft, const struct instruction *branch)
{
    return branch->address >= draft->start && branch->address < draft->end;
}

static bool build_window(struct windows *windows, const struct attempt *attempt)
{
    const struct tactic *tactic = &attempt->tactic;
    struct window_draft draft;
    scoped_vec struct branches intruders = {0};
    if (!gather(windows, attempt, &draft) || !find_intruders(windows, &draft, &intruders))
        return false;
    vec_each (intruder, &intruders)
        if (!tactic->redirects && !is_inside(&draft, intruder))
            return refuse(windows, entered);

    claim(windows, &windows->jump_bytes, draft.start, tactic->jump_size);
    struct window *window = commit(windows, &draft, &intruders, (struct island){0});
    if (image_facts(windows->code->image)->is_go && !go_loops_stay_preemptible(windows, window)) {
        windows->refusal =
            "Go could no longer preempt a loop there"; // whatever else was in the way
        return false;
    }
    if (tactic->jump_size == SHORT_JUMP_SIZE &&
        !claim_island(windows, draft.start, draft.start + SHORT_JUMP_SIZE, draft.end,
                      tactic->insists, &window->island))
        return false;
    vec_each (intruder, &intruders)
        if (!redirect(windows, intruder, 0, attempt->depth, tactic->insists))
            return false;

    // Any new cycle passes through this window, or the one that has taken it in by now.
    windows_start_ordering(windows);
    return window_phase(windows, windows_at(windows, draft.start)) != NO_PHASE ||
           refuse(windows, entered);
}

static bool try_window(struct windows *windows, const struct attempt *attempt)
{
    if (!windows->attempts_left)
        return false;
    windows->attempts_left--;
    size_t kept = windows->changes.count;
    if (build_window(windows, attempt))
        return true;
    take_back(windows, kept);
    return false;
}

// Finds a window for an instruction, which starts no sooner than `earliest`.
static bool place(struct windows *windows, const struct instruction *instruction, uint64_t earliest,
                  unsigned depth)
{
    if (windows_at(windows, instruction->address))
        return true;
    const struct chunk *chunk = code_chunk_at(windows->code, instruction->address);
    earliest = earliest > chunk->address ? earliest : chunk->address;
    // What comes before it in a function may be data, unless it is known to run.
    bool is_known =
        earliest < instruction->address && (flow_reaches(windows->code, instruction->address) ||
                                            instruction->address < chunk->function_end);
    for (const struct tactic *tactic = tactics; tactic < tactics + COUNT_OF(tactics); tactic++) {
        struct instruction first = *instruction;
        do {
            struct attempt attempt = {first.address, instruction_end(instruction), *tactic,
                                      .depth = depth};
            bool is_start = !is_known || first.address == instruction->address ||
                            flow_reaches(windows->code, first.address);
            if (is_start && try_window(windows, &attempt))
                return true;
        } while (
            first.address > earliest && instruction->address - first.address < MAX_HEAD_START &&
            code_find(windows->code, first.address - 1, &first) && !instruction_is_call(&first) &&
            (!is_known || instruction_is_filler(&first) ||
             flow_reaches(windows->code, first.address)));
    }
    return false;
}

// The last resort for an entry: a window with no jump, which all its callers are sent to.
static bool divert_callers(struct windows *windows, const struct function *function,
                           const struct instruction *first)
{
    scoped_vec struct branches callers = {0};
    if (first->address != function->address || instruction_is_direct(first) ||
        marks_has_any(&windows->island_bytes, first->address, instruction_end(first)) ||
        !references_find_callers(windows->code, function, &callers))
        return false;
    struct window_draft draft = {
        {*first}, 1, first->address, instruction_end(first), .is_last_in_place = true};
    commit(windows, &draft, &(struct branches){0}, (struct island){0})->has_no_jump = true;
    windows->attempts_left = MAX_ATTEMPTS;
    vec_each (caller, &callers)
        if (!redirect(windows, caller, 0, 0, true))
            return false;
    return true;
}

static bool redirect_loops(struct windows *windows, const struct function *function, uint64_t head)
{
    scoped_vec struct branches loops = {0};
    bool are_known = references_find_loops(windows->code, function, head, &loops);
    windows->refusal = marks_has(&windows->code->references->table_loops, function->address)
                           ? "a jump table leads back to its first instruction"
                           : "a loop back to its first instruction can't be told from a call";
    if (!are_known)
        return false;
    vec_each (loop, &loops)
        if ((loop->target != head && loop->target != function->address) ||
            !redirect(windows, loop, head, 0, true))
            return false;
    return true;
}

const char *windows_add(struct windows *windows, uint64_t address, const struct function *function)
{
    struct instruction instruction;
    if (!function)
        flow_survey(windows->code, code_chunk_at(windows->code, address));
    if (!code_find_start(windows->code, address, &instruction))
        return "no instruction starts there";
    if (marks_has(&windows->go_red_zone, address))
        return "Go keeps a value below the stack pointer there";
    windows->changes.count = 0;
    windows->refusal = NULL;
    windows->attempts_left = MAX_ATTEMPTS;
    bool is_placed = place(windows, &instruction, function ? function->address : 0, 0) ||
                     (function && divert_callers(windows, function, &instruction));
    if (is_placed && (!function || redirect_loops(windows, function, address)))
        return NULL;
    take_back(windows, 0);
    return windows->refusal ? windows->refusal : too_short;
}

void windows_init(struct windows *windows, struct code *code)
{
    *windows = (struct windows){.code = code,
                                .keeps_calls = shadow_stack_is_possible(),
                                .jump_bytes = code_new_marks(code),
                                .island_bytes = code_new_marks(code),
                                .exits = code_new_marks(code)};
    if (!image_facts(code->image)->is_go)
        return;
    windows->go_table = go_table_open(code->image);
    windows->go_red_zone = code_new_marks(code);
    go_red_zone_find(code, &windows->go_red_zone);
}

void windows_fini(struct windows *windows)
{
    arena_fini(&windows->arena);
    map_fini(&windows->by_instruction);
    map_fini(&windows->redirects);
    marks_fini(&windows->jump_bytes);
    marks_fini(&windows->island_bytes);
    marks_fini(&windows->exits);
    marks_fini(&windows->go_red_zone);
    vec_fini(&windows->changes);
}
