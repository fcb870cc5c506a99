// What a view sees of a trace: for each thread, a stack on which calls open and close.
//
// Opens and closes always nest, and all are closed at the end. Whatever does not nest in the
// program is cut into slices that do: a coroutine's call closes as suspended, and opens again,
// without an entry, on the thread where it goes on. Across threads, everything comes in order of
// time.
//
// A goroutine is a thread of its own, with the ids of the real one that last ran it. Whenever it
// has no open call, its `struct thread` may pass to another goroutine, with the same `index` and
// `view`. While live, that of a real thread that has ended passes to a new thread in the same way,
// so what a view keeps for each thread stays bounded.
//
// A span that has a key counts as a goroutine, of which it is the only call.
#pragma once

#include "reader/payload.h"

enum ending_kind {
    ENDING_RETURNED,
    ENDING_UNWOUND,    // left by an exception or a longjmp
    ENDING_SUSPENDED,  // its thread moved to another stack; it may open again
    ENDING_FOLDED,     // one of a long run of tail calls; it opens again for its return alone
    ENDING_UNFINISHED, // open when the trace or its program ended
    ENDING_LOST,       // its return may be among lost events; else see reader/cut_off.h
    ENDING_UNRECORDED, // a function whose returns are not recorded
    ENDING_CLIPPED,    // open at the end of the selected time
};

struct ending {
    enum ending_kind kind;
    uint64_t time_ns;          // when the reader learnt of it
    uint64_t until_ns;         // the last moment at which the call is known to have been open
    const struct event *event; // the return, if it returned
    bool is_unwinding_seen;    // so `until_ns` is when the exception or the longjmp left it
    bool is_doubtful;          // the return may be another call's, made at the same frame
    const char *exception;     // its mangled C++ type, or NULL
};

// It has a return with no values, at a jump that graft could not follow.
static inline bool ending_is_jump(const struct ending *ending)
{
    return ending->event && ending->event->lender && ending->event->lender->kind == EVENT_JUMP;
}

static inline bool ending_is_timed(const struct ending *ending)
{
    return ending->event || ending->is_unwinding_seen;
}

enum call_origin {
    ORIGIN_ENTERED,
    ORIGIN_TIMED,     // only its return was seen, which tells its duration
    ORIGIN_INHERITED, // entered by the parent process, before a fork
    ORIGIN_GUESSED,   // the same, but the parent made several calls that it could be
    ORIGIN_UNKNOWN,   // only its return was seen; `entry_ns` means nothing
};

struct call {
    uint64_t number;
    uint64_t frame;
    const struct known_class *class; // of its entry or, if the origin is unknown, of its return
    uint64_t entry_ns;
    uint64_t opened_ns; // of this slice
    uint64_t paused_ns; // how long it had been suspended before this slice
    uint64_t child_ns;  // of this slice, spent in the calls above it
    uint8_t *arguments; // a copy of the entry's payload, if the observer asks for them

    // The observer's own, for one slice.
    uint64_t mark;
    void *view;
    uint32_t node;

    // The pairing's own.
    uint32_t run_start; // where its run of falling frames, which is one real stack, starts
    struct tail_log *folded;
    uint64_t span;  // its number, if it is a span that nests; else 0
    uint16_t links; // how many tail calls led to it
    uint8_t run_number;
    uint8_t origin; // an `enum call_origin`
    bool is_unwound;
    bool is_unwinding_seen; // an event announced that it was left; set as it is parked
    bool was_folded;
    bool was_cut_off;  // it has closed as lost once, and opens again for its return alone
    bool is_abandoned; // a span that an exception or a longjmp is leaving
};

// The latest exception or longjmp of a thread. It leaves the calls from `height` on, if the one
// there is no later than call number `last_number`. That is 0 once they have been closed.
struct unwinding {
    uint64_t last_number;
    size_t height;
    uint64_t low_frame, high_frame; // an event outside these comes after the landing
    char *exception;
};

struct thread {
    struct thread_ids ids;
    uint32_t index;      // threads are numbered as they appear
    uint32_t host_index; // of the real thread, which is the same but for a goroutine
    uint64_t goroutine;  // its id; 0 for a real thread
    bool is_span;        // one with a key, which is its only call
    uint64_t last_ns;    // of its latest event, kernel events aside
    VEC_OF(struct call); // outermost first
    void *view;          // the observer's own

    // The reader's own.
    struct process *process;
    struct unwinding unwinding;
    vec(struct call) interrupted; // innermost first; see reader/spans.h
    uint32_t key;                 // in its process's `threads_by_id`
    uint32_t packet_count;        // of its packets that the merge is in the middle of
    uint64_t ended_ns;            // a time by which it had ended, or 0
};

struct observer;

// All but `free` may be NULL. The call is the top of its thread's stack, and may move afterwards.
struct observer_ops {
    // `entry` is NULL for any slice but the one that starts with the call's entry.
    void (*open)(struct observer *observer, struct thread *thread, struct call *call,
                 const struct event *entry);
    void (*close)(struct observer *observer, struct thread *thread, struct call *call,
                  const struct ending *ending);
    // A probe or a kernel event.
    void (*note)(struct observer *observer, struct thread *thread, const struct event *event);
    void (*lose)(struct observer *observer, struct thread *thread, uint64_t time_ns,
                 uint64_t count);
    // Only while live, if probes count in the process. The events have the keys as their payloads;
    // the return is NULL if it has no class.
    void (*tally)(struct observer *observer, const struct tally *tally, const struct event *entry,
                  const struct event *back);
    struct error *(*end_interval)(struct observer *observer, const struct interval *interval);
    // For events that made way for newer ones. Without it, `lose` is told of those too.
    void (*overwrite)(struct observer *observer, struct thread *thread, uint64_t time_ns,
                      uint64_t count);
    // The thread's last return has triggered a snapshot, which ends here.
    void (*snapshot)(struct observer *observer, struct thread *thread, uint64_t time_ns);
    // Only while live, several times a second: all before `now_ns` has been told.
    struct error *(*flush)(struct observer *observer, uint64_t now_ns);
    // Comes last, while the threads still exist.
    struct error *(*finish)(struct observer *observer);
    void (*free)(struct observer *observer);
};

struct observer {
    const struct observer_ops *ops;
    // The reader sets these two before it tells anything.
    const struct registry *registry;
    uint64_t first_ns; // of the first event, selected or not

    bool wants_arguments;
    bool lists_untraced; // even while live
    bool is_done;        // it wants no more, so the reader may skip to the end
    bool is_empty;       // set as it finishes, if it had no use for any of what it was told
};

static inline void observer_free(struct observer *observer)
{
    observer->ops->free(observer);
}
DEFINE_SCOPED(observer)

static inline void observer_tell_loss(struct observer *observer, struct thread *thread,
                                      uint64_t time_ns, uint64_t count, bool is_overwritten)
{
    if (count && is_overwritten && observer->ops->overwrite)
        observer->ops->overwrite(observer, thread, time_ns, count);
    else if (count && observer->ops->lose)
        observer->ops->lose(observer, thread, time_ns, count);
}

static inline size_t call_depth(const struct thread *thread, const struct call *call)
{
    return (size_t)(call - thread->items);
}

static inline uint64_t elapsed_ns(uint64_t from_ns, uint64_t to_ns)
{
    return to_ns > from_ns ? to_ns - from_ns : 0;
}

static inline uint64_t call_slice_ns(const struct call *call, const struct ending *ending)
{
    return elapsed_ns(call->opened_ns, ending->until_ns);
}

static inline uint64_t call_self_ns(const struct call *call, const struct ending *ending)
{
    return elapsed_ns(call->child_ns, call_slice_ns(call, ending));
}

static inline uint64_t call_duration_ns(const struct call *call, const struct ending *ending)
{
    return elapsed_ns(call->entry_ns, ending->until_ns);
}

// Gives the call's entry again, if its arguments were kept.
static inline bool call_entry(const struct call *call, struct event *entry)
{
    *entry =
        (struct event){.class = call->class, .payload = call->arguments, .time_ns = call->entry_ns};
    return call->arguments != NULL;
}

// Tells the observer that the top call of `thread` closes, and pops it.
static inline void thread_close(struct thread *thread, struct observer *observer,
                                const struct ending *ending)
{
    struct call *call = vec_last(thread);
    if (observer->ops->close)
        observer->ops->close(observer, thread, call, ending);
    if (--thread->count)
        call[-1].child_ns += call_slice_ns(call, ending);
}
