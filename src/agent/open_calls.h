// Opens and closes calls in their return records (abi/records.h). Generated code does the same for
// the common cases.
#pragma once

#include "agent/records.h"

// The slot that has the return address at an entry or an exit, as records and events know it.
struct call_place {
    uint64_t key, frame;
};

// See agent/goroutine.h. It also sets the hit's goroutine.
struct call_place goroutine_place(const struct agent *agent, const struct program *program,
                                  struct hit *hit);

static inline struct call_place open_calls_place(const struct agent *agent,
                                                 const struct program *program, struct hit *hit)
{
    return program->go.id_offset ? goroutine_place(agent, program, hit)
                                 : (struct call_place){hit->frame, hit->frame};
}

static inline void open_calls_close(struct return_record *record)
{
    record->return_address = record->tail_address = 0;
}

// Closes the return record, and moves its call to the list of displaced calls, unless it is known
// to have been unwound.
void open_calls_displace(const struct agent *agent, struct return_record *record);
// Whether a traced call with this return address is displaced.
bool open_calls_has_displaced(const struct return_record *record, uint64_t return_address);
// At an entry that opens no call: keeps its exit from being taken for a displaced call's.
void open_calls_pass_over(const struct agent *agent, struct return_record *record,
                          const struct hit *hit);

// Clears the saved values, so that a return never sees what another call saved in the same record.
static inline void open_calls_forget_values(struct return_record *record)
{
    for (int i = 0; i < MAX_SAVED_VALUES; i++)
        record->saved_states[i] = VALUE_UNAVAILABLE;
}

// At an entry: says whether it is a tail call of the call that is open in `record`, and else closes
// or displaces that.
static inline bool open_calls_take_over(const struct agent *agent, const struct program *program,
                                        struct return_record *record, const struct hit *hit)
{
    bool is_tail_call = record->tail_address && record->tail_address == cpu_return_address(hit);
    if (!is_tail_call && record->return_address && !program->go.id_offset)
        open_calls_displace(agent, record);
    else if (!is_tail_call)
        open_calls_close(record);
    else if (record->tail_address == record->return_address)
        record->tail_address = 0;
    return is_tail_call;
}

static inline void open_calls_open(struct return_record *record, const struct program *program,
                                   const struct hit *hit)
{
    record->on_return = (uint64_t)program + (uint64_t)program->on_return;
    record->id = hit->id + 1;
    if (record->displaced && open_calls_has_displaced(record, cpu_return_address(hit)))
        record->id |= RAW_DOUBTFUL;
    store_release(&record->return_address, cpu_return_address(hit)); // for a signal handler
}

// At an exit: the record of the call that is leaving, or NULL if it is not traced.
struct return_record *open_calls_find(const struct agent *agent, const struct program *program,
                                      struct hit *hit);

// Says whether any call is open between the two places of a stack, other than those that the tracer
// already knows to be unwound.
bool open_calls_unwind(struct agent *agent, uint64_t low, uint64_t high);
