// Generates the code of probes. A site's prelude (arch/patch.h) is a few instructions that jump to
// a stub; all sites that record alike share one, so 10,000 probes cost little cache and little
// time.
//
// A stub saves only the registers that it uses. If the event has a fixed size and comes from
// registers and the stack, the stub writes it into the thread's buffer itself; for all else, and
// whenever it meets an obstacle, it calls the agent.
#pragma once

#include "abi/program.h"
#include "arch/patch.h"
#include "event/event.h"

// The process and the object that the code is for.
struct stub_target {
    uint64_t agent_addr, agent_hit_addr;
    uint64_t bias;
    uint32_t buffer_bytes, buffer_count;
    bool has_counter;     // the processor's own clock serves
    bool has_tiny_stacks; // Go: borrow a stack for the agent, and expect no red zone
};

struct stub_request {
    enum program_action action;
    bool is_mid_function;                // the flags and the red zone are live
    uint64_t address;                    // the file's own
    const struct event_class *on_hit;    // for a hook: NULL, or just a filter
    const struct event_class *on_return; // for ACTION_ENTRY
};

// The stubs of one object, as one run of position-independent bytes.
struct stubs;

struct stubs *stubs_new(const struct stub_target *target);
void stubs_free(struct stubs *stubs);
DEFINE_SCOPED(stubs)

// Gives the offset of the stub for `request`, and makes it if there is none yet.
MUST_USE struct error *stubs_add(struct stubs *stubs, const struct stub_request *request,
                                 size_t *offset);
const uint8_t *stubs_bytes(const struct stubs *stubs, size_t *size);

const struct landmarks *stubs_landmarks(const struct stubs *stubs);

// A site with all that it says of its prelude filled in.
struct site stubs_describe_prelude(bool is_mid_function, bool has_tiny_stacks);
// `distance` is from the prelude's first byte to the stub. The return of an entry gets `id` + 1.
void stubs_write_prelude(const struct stubs *stubs, bool is_mid_function, int64_t distance,
                         uint32_t id, uint8_t *prelude);

// The number of the system call that is about to be made.
const struct expr *stubs_syscall_number(struct arena *arena);
