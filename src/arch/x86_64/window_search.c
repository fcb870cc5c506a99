#include "arch/x86_64/window_search.h"

#include "arch/x86_64/flow.h"
#include "arch/x86_64/go_loops.h"
#include "arch/x86_64/padding.h"
#include "arch/x86_64/references.h"
#include "arch/x86_64/scan.h"
#include "arch/x86_64/window_draft.h"

enum {
    MAX_HEAD_START = 16, // bytes by which a window may start before its site
    MAX_DEPTH = 2,       // of windows made for the branches into other windows
    MAX_ATTEMPTS = 3000, // for one site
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
        return windows_refuse(windows, windows_too_short);
    struct reach reach = reach_of_short_branch(branch_end);
    if (!find_padding(windows, reach, island) &&
        !(takes_donor && find_donor(windows, reach, start, end, island)))
        return windows_refuse(windows, windows_too_short);
    windows_claim(windows, &windows->island_bytes, island->address, NEAR_JUMP_SIZE);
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
    windows_claim(windows, &windows->island_bytes, address, NEAR_JUMP_SIZE);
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
        windows_put_redirect(windows, new);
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
        window->moved[i].needs_alias = window_draft_needs_alias(windows, &draft->instructions[i]);
    }
    windows_put(windows, window);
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
    if (!window_draft_gather(windows, attempt, &draft) ||
        !window_draft_find_intruders(windows, &draft, &intruders))
        return false;
    vec_each (intruder, &intruders)
        if (!tactic->redirects && !is_inside(&draft, intruder))
            return windows_refuse(windows, windows_entered);

    windows_claim(windows, &windows->jump_bytes, draft.start, tactic->jump_size);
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
           windows_refuse(windows, windows_entered);
}

static bool try_window(struct windows *windows, const struct attempt *attempt)
{
    if (!windows->attempts_left)
        return false;
    windows->attempts_left--;
    size_t kept = windows->changes.count;
    if (build_window(windows, attempt))
        return true;
    windows_take_back(windows, kept);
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
    windows_take_back(windows, 0);
    return windows->refusal ? windows->refusal : windows_too_short;
}
