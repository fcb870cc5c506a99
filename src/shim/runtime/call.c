// What shim.S calls, as a call begins and as it ends.
#include "shim/runtime/binding.h"
#include "shim/runtime/free_record.h"
#include "shim/runtime/interposers.h"
#include "shim/runtime/quick.h"
#include "shim/runtime/unfinished.h"
#include "shim/runtime/writer.h"

// Where the call goes on, and through which record it returns, if any.
struct onward {
    uint64_t target;
    struct return_record *record;
};

struct onward graft_shim_on_entry(struct hit *hit, struct shim_function *function);
void graft_shim_on_return(struct hit *hit, struct return_record *record);
// After a quick event, during which a signal handler has queued others.
void graft_shim_on_queued(struct hit *hit, struct writer *writer);

#define CLOSES_SPAN ((uint64_t)SHIM_CLOSES_SPAN)

PER_THREAD struct writer *writer_of_thread;

static inline uint64_t return_address(const struct hit *hit)
{
    return *(const uint64_t *)hit->frame;
}

static inline struct onward divert(const struct hit *hit, const struct shim_function *function,
                                   uint64_t target, struct return_record *record)
{
    record->return_address = return_address(hit);
    record->caller_register = cpu_hit_register(hit, CPU_RECORD_REGISTER);
    record->on_return = (uint64_t)function;
    return (struct onward){target, record};
}

// Without the shim the loader would have ended the program here, or at its start.
static SELDOM _Noreturn void fail_as_loader(const struct shim_function *function)
{
    enum { LOADER_STATUS = 127 };
    process_say((const char *[]){"symbol lookup error: undefined symbol: ", function->symbol, NULL},
                0);
    for (;;)
        system_call(exit_group, LOADER_STATUS);
}

static struct return_record *find_record(const struct hit *hit)
{
    return process_has_records() ? free_record_find(&process.agent, hit->frame) : NULL;
}

// `shared` is the record of the call that has made this one as its tail call, or NULL.
static struct onward record_entry(struct hit *hit, struct shim_function *function, uint64_t target,
                                  struct return_record *shared)
{
    bool is_after_traced = shared && shared->on_return != CLOSES_SPAN;
    struct occurrence entry = {function, function->on_entry, hit, NULL,
                               is_after_traced && function->on_return};
    bool wants_record = function->on_return && !entry.is_tail_call;
    if (wants_record)
        entry.record = shared ? shared : find_record(hit);
    if (entry.record)
        entry.record->id = 0;
    if (!output_record(&entry))
        return (struct onward){target, NULL};
    if (entry.is_tail_call) // the two calls now share a return, so neither can be taken back
        shared->id = 0;
    else if (shared && wants_record)
        shared->on_return |= (uint64_t)function;
    if (wants_record && !entry.record)
        output_count_loss();
    return entry.record && !shared ? divert(hit, function, target, entry.record)
                                   : (struct onward){target, NULL};
}

// The call needs a record for that, even if its return is no event.
static struct onward close_span_later(const struct hit *hit, struct onward onward,
                                      struct return_record *shared)
{
    struct return_record *record = shared ? shared : onward.record;
    if (!record && (record = find_record(hit)))
        onward = divert(hit, NULL, onward.target, record);
    if (record)
        record->on_return |= CLOSES_SPAN;
    return onward;
}

static __attribute__((noinline)) struct onward enter_slowly(struct hit *hit,
                                                            struct shim_function *function)
{
    struct return_record *shared =
        cpu_is_in_thunk(return_address(hit))
            ? (struct return_record *)cpu_hit_register(hit, CPU_RECORD_REGISTER)
            : NULL;
    struct binding binding = binding_find(function, shared ? 0 : return_address(hit));
    if (!binding.target)
        fail_as_loader(function);
    uint64_t target =
        function->hook ? watch_call(function->hook, hit, binding.target) : binding.target;
    struct onward onward = {target, NULL};
    if (process_is_calling_out)
        return onward;
    bool has_span = unfinished_is_made_by(function, hit);
    if (has_span)
        unfinished_open(function, hit, shared);
    if (binding.is_traced)
        onward = record_entry(hit, function, target, shared);
    return has_span ? close_span_later(hit, onward, shared) : onward;
}

struct onward graft_shim_on_entry(struct hit *hit, struct shim_function *function)
{
    uint64_t target = load_acquire(&function->traced_target); // pairs with binding.c
    struct writer *writer = writer_of_thread;
    if (target && function->on_return && !load_relaxed(&function->is_quick_settled))
        quick_settle(function);
    if (__builtin_expect(!target || !function->on_entry->is_plain || !function->on_return ||
                             !writer || process_is_calling_out ||
                             cpu_is_in_thunk(return_address(hit)),
                         0))
        return enter_slowly(hit, function);
    struct return_record *record = free_record_find(&process.agent, hit->frame);
    if (__builtin_expect(!record || !writer_put_plain(writer, function->on_entry, hit, true), 0))
        return enter_slowly(hit, function);
    record->id = 0;
    return divert(hit, function, target, record);
}

static __attribute__((noinline)) void return_slowly(struct hit *hit, struct return_record *record)
{
    const struct shim_function *function =
        (const struct shim_function *)(record->on_return & ~CLOSES_SPAN);
    if (function)
        output_record(&(struct occurrence){function, function->on_return, hit, record, false});
    if (record->on_return & CLOSES_SPAN)
        unfinished_close(hit->frame);
}

void graft_shim_on_return(struct hit *hit, struct return_record *record)
{
    if (__builtin_expect(record->on_return & CLOSES_SPAN, 0)) {
        return_slowly(hit, record);
        return;
    }
    const struct shim_event *event = ((const struct shim_function *)record->on_return)->on_return;
    struct writer *writer = writer_of_thread;
    if (__builtin_expect(
            !event->is_plain || !writer || !writer_put_plain(writer, event, hit, false), 0))
        return_slowly(hit, record);
}

void graft_shim_on_queued(struct hit *hit, struct writer *writer)
{
    (void)hit;
    writer_empty_queue(writer);
}
