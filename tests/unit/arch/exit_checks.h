// Gives a trial's exits their real preludes, with a stub that only notes each hit. Checks those
// hits, and the exits that were found, against the history of the original.
#pragma once

#include "trial.h"

// After the system's headers, which use the names of registers too.
#include "arch/x86_64/code.h"
#include "arch/x86_64/stub.h"

struct exit_hit {
    const uint8_t *resume;
    uint64_t stack, destination;
};

static struct exit_hit hits[1 << 16], *next_hit;

static struct {
    size_t watched, with_exits, calls;
    size_t features[FEATURE_COUNT];
} coverage;

static void forget_hits(void)
{
    next_hit = hits;
}

static void write_stub(void)
{
    scoped_assembler code = {0};
    struct assembler *a = &code;
    emit(a, MOV, qword(rsp, SLOT_RCX), rcx);
    emit(a, MOV, qword(rsp, SLOT_RDX), rdx);
    emit(a, MOV, rdx, imm((intptr_t)&next_hit));
    emit(a, MOV, rcx, qword(rdx, 0));
    emit(a, MOV, qword(rcx, offsetof(struct exit_hit, resume)), rax);
    emit(a, MOV, qword(rcx, offsetof(struct exit_hit, stack)), rsp);
    emit(a, LEA, rcx, qword(rcx, sizeof(struct exit_hit)));
    emit(a, MOV, qword(rdx, 0), rcx);
    emit(a, MOV, rdx, qword(rsp, SLOT_DESTINATION));
    emit(a, MOV, qword(rcx, offsetof(struct exit_hit, destination) - sizeof(struct exit_hit)), rdx);
    emit(a, MOV, rcx, qword(rsp, SLOT_RCX));
    emit(a, MOV, rdx, qword(rsp, SLOT_RDX));
    emit(a, JMP, rax);
    assert_null(assembler_finish(a));
    memcpy(trial.memory + STUB, a->code.bytes, a->code.length);
}

static bool is_exit_site(size_t number)
{
    vec_each (site, &trial.returns.exits)
        if (site->site == number)
            return true;
    return false;
}

static const struct function_exit *as_jump(const struct function_exit *exit)
{
    return exit->kind == EXIT_RETURN ? NULL : exit;
}

static void describe_exit_preludes(void)
{
    vec_each (site, &trial.returns.exits)
        stubs_describe_prelude(&trial.sites.items[site->site],
                               &(struct stub_request){.is_mid_function = as_jump(&site->exit),
                                                      .jump = as_jump(&site->exit)});
}

static void write_exit_preludes(void)
{
    vec_each (site, &trial.returns.exits) {
        if (patch_set_refusal(trial.set, site->site))
            continue;
        const struct function_exit *jump = as_jump(&site->exit);
        size_t address = NEW_CODE + patch_set_prelude_offset(trial.set, site->site);
        stubs_write_prelude(&(struct stub_target){.bias = trial.bias},
                            &(struct stub_request){.is_mid_function = jump, .jump = jump},
                            trial.bias + address, trial.bias + STUB, (uint32_t)site->site,
                            trial.memory + address);
    }
}

static struct instruction instruction_at(uint64_t address)
{
    struct instruction instruction;
    assert_true(code_decode(code_of(trial.image), address, &instruction));
    return instruction;
}

static bool is_taken(const struct function_exit *exit, const struct instant *now)
{
    if (exit->address != now->address)
        return false;
    struct instruction at = instruction_at(now->address);
    return at.flow != FLOW_BRANCH ||
           now[1].address == (exit->kind == EXIT_FALL ? instruction_end(&at) : at.target);
}

// The instant after an exit, and after any retpoline or return thunk that it uses.
static const struct instant *arrival(const struct function_exit *exit, const struct instant *now)
{
    if (exit->kind == EXIT_RETURN || exit->kind == EXIT_REGISTER)
        while (instruction_at(now->address).flow != FLOW_RETURN)
            now++;
    return now + 1;
}

static bool stays_inside(const struct function_exit *exit, uint64_t destination)
{
    return (exit->kind == EXIT_COMPUTED || exit->kind == EXIT_REGISTER) &&
           destination > exit->start && destination < exit->end;
}

// A direct jump may skip the ENDBR64 of the function that it enters.
static bool enters(uint64_t address, const struct routine *routine)
{
    return address == routine->address ||
           (address == head_of(routine) && address < routine->end + routine->padding);
}

static bool is_right(const struct exit_hit *hit, const struct exit_site *site,
                     const struct instant *now)
{
    const struct function_exit *exit = &site->exit;
    if (read_distance(hit->resume + SITE_ID) != site->site)
        return false;
    if (exit->kind == EXIT_RETURN)
        return hit->stack == now->stack;
    uint64_t wanted = arrival(exit, now)->address, got = hit->destination - trial.bias;
    uint64_t inside = (uintptr_t)hit->resume + read_distance(hit->resume + SITE_INSIDE_START);
    bool is_inside = hit->destination - inside < read_distance(hit->resume + SITE_INSIDE_SIZE);
    return hit->stack + RED_ZONE_BYTES == now->stack && is_inside == stays_inside(exit, wanted) &&
           (got == wanted ||
            (exit_is_direct(exit) && enters(wanted, routine_at(&trial.specimen, got))));
}

// Call it after a run with all patches.
static void check_hits(void)
{
    const struct exit_hit *hit = hits;
    for (const struct instant *now = trial.history.items; now < vec_last(&trial.history); now++) {
        // A branch to the next instruction leaves by either of its two exits, but only by one.
        bool is_due = false, is_seen = false, may_be_unseen = false;
        vec_each (site, &trial.returns.exits) {
            if (!is_taken(&site->exit, now))
                continue;
            is_due = true;
            may_be_unseen |= patch_set_refusal(trial.set, site->site) != NULL;
            is_seen |= hit < next_hit && is_right(hit, site, now);
        }
        if (is_due && !is_seen && !may_be_unseen)
            fail_msg("seed %u: the exit at %#lx has no hit or a wrong one", trial.seed,
                     now->address);
        hit += is_seen;
    }
    if (hit != next_hit)
        fail_msg("seed %u: an exit that was not taken has a hit", trial.seed);
}

static const struct function_exit *exit_taken(const struct watched_function *function,
                                              const struct instant *now)
{
    for (size_t i = 0; i < function->use_count; i++) {
        const struct function_exit *exit =
            &trial.returns.exits.items[trial.returns.uses.items[function->first_use + i]].exit;
        if (is_taken(exit, now) && !stays_inside(exit, arrival(exit, now)->address))
            return exit;
    }
    return NULL;
}

// The function that is entered at the instant after `now`, or NULL. A loop enters none.
static const struct routine *entered_after(const struct instant *now)
{
    const struct routine *from = routine_at(&trial.specimen, now->address),
                         *next = routine_at(&trial.specimen, now[1].address);
    return is_function(&trial.specimen, next) && enters(now[1].address, next) && from != next &&
                   from->parent != next
               ? next
               : NULL;
}

static void note_exit(const struct routine *routine, const struct function_exit *exit)
{
    const struct routine *holder = routine_at(&trial.specimen, exit->address);
    coverage.calls++;
    coverage.features[FEATURE_COLD_EXIT] += holder->parent == routine;
    coverage.features[FEATURE_SHARED_EXIT] += holder != routine && !holder->parent;
    coverage.features[FEATURE_FALL] += exit->kind == EXIT_FALL;
    coverage.features[FEATURE_CONDITIONAL_EXIT] +=
        exit->kind == EXIT_JUMP && instruction_at(exit->address).flow == FLOW_BRANCH;
}

// The call that starts at `entry` must meet one of its exits when it leaves, and none before.
static void check_call(const struct watched_function *function, const struct instant *entry)
{
    const struct routine *routine = routine_at(&trial.specimen, function->address);
    for (const struct instant *now = entry;; now++) {
        const struct function_exit *exit = NULL;
        if (now->stack == entry->stack) {
            exit = exit_taken(function, now);
            coverage.features[step_at(&trial.specimen, now->address)->shape->feature]++;
        }
        const struct instant *next = exit ? arrival(exit, now) : now + 1;
        bool returns = next->stack > entry->stack;
        const struct routine *callee = next->stack == entry->stack ? entered_after(next - 1) : NULL;
        bool has_left = returns || (callee && callee != routine);
        // Another function's cold part may loop back to that function's start.
        has_left |= exit && exit->kind == EXIT_JUMP && exit->target != routine->address &&
                    routine_at(&trial.specimen, now->address)->parent ==
                        routine_at(&trial.specimen, exit->target);
        if (exit && has_left && returns == (exit->kind == EXIT_RETURN)) {
            note_exit(routine, exit);
            return;
        }
        if (exit || has_left)
            fail_msg("seed %u: the call of %#lx %s at %#lx", trial.seed, function->address,
                     exit ? "has a false exit" : "leaves unseen", now->address);
    }
}

static void check_calls(void)
{
    vec_each (function, &trial.returns.functions) {
        coverage.watched++;
        if (function->way != RETURNS_EXITS)
            continue;
        coverage.with_exits++;
        vec_each (now, &trial.history)
            if (enters(now->address, routine_at(&trial.specimen, function->address)))
                check_call(function, now);
    }
}

static void check_coverage(void)
{
    print_message("%zu of %zu functions have exits, which %zu calls took\n", coverage.with_exits,
                  coverage.watched, coverage.calls);
    assert_true(coverage.with_exits > coverage.watched * 7 / 10);
    for (int feature = 0; feature < FEATURE_COUNT; feature++)
        if (!coverage.features[feature])
            fail_msg("no call had feature %d", feature);
}
