// Generates the code of probes. A site's prelude (arch/patch.h) is a few instructions that jump to
// a stub; all sites that record alike share one, so 10,000 probes cost little cache and little
// time.
//
// A stub saves only the registers that it uses. If the event comes from registers, the stack and
// cached pages of the heap, the stub writes it into the thread buffer itself; for all else, and
// whenever it meets an obstacle, it calls the agent.
#pragma once

#include "abi/program.h"
#include "arch/exits.h"
#include "arch/go_runtime.h"
#include "arch/imports.h"
#include "arch/patch.h"
#include "event/span.h"

// The process and the object that the code is for.
struct stub_target {
    uint64_t agent_addr, agent_hit_addr;
    uint64_t heap_cache_addr; // in the agent's mapping, or 0
    uint64_t bias;
    uint32_t buffer_bytes, buffer_count, tally_bytes;
    bool has_counter;     // the processor's own clock serves
    bool has_tiny_stacks; // Go: borrow a stack for the agent
    struct go_runtime go;
};

struct route;

struct stub_request {
    enum probe_role role;
    uint8_t flags;                       // enum program_flag
    bool is_mid_function;                // the red zone is live
    bool may_be_part;                    // an entry that may prove to be the middle of a function
    bool lacks_red_zone;                 // Go's own code has none, and no room for one
    bool is_idle_outside;                // it has nothing to do in a thread that is in no scope
    uint64_t address;                    // the file's own
    uint64_t operand;                    // as in struct program, but an address is the file's own
    const struct event_class *on_hit;    // NULL or just a filter, where the role records nothing
    const struct event_class *on_return; // for ROLE_ENTRY
    const struct function_exit *jump;    // for ROLE_HAND_OVER and ROLE_JUMP
    // For an entry with PROGRAM_DIVERTS: the event to record if the thunk must not be used.
    const struct event_class *on_jump;
    uint32_t jump_id;
    uint16_t span_kind; // for `span`
    // If the site is one of these, it stands for the callee's first instruction.
    const struct import_use *import;
    // For ROLE_SPAN_START and ROLE_SPAN_END. A start has `on_return` too, and `jump_id` is the id
    // of `on_abandon`.
    const struct span_site *span;
    const struct event_class *on_abandon;
    // As in struct probe. A site with a `choice` has no prelude: the one with the routes, which
    // comes before it at the same address, leads to its stub.
    const struct route *routes;
    uint32_t route_count, choice;
};

static inline bool stub_spares_red_zone(const struct stub_request *request)
{
    return (request->is_mid_function || request->may_be_part) && !request->lacks_red_zone;
}

// The stubs of one object, as one run of bytes.
struct stubs;

struct stubs *stubs_new(const struct stub_target *target);
void stubs_free(struct stubs *stubs);
DEFINE_SCOPED(stubs)

// Gives the offset of the stub for `request`, and makes it if there is none yet.
MUST_USE struct error *stubs_add(struct stubs *stubs, const struct stub_request *request,
                                 size_t *offset);

// Where a call with that key (abi/callers.h) goes: into a stub, past its start, and with this id.
struct stub_route {
    uint64_t key;
    size_t body;
    uint32_t id;
};

struct stub_routes {
    VEC_OF(struct stub_route);
};

// The `body` of the stub that stubs_add() has put at `offset`, for an entry.
size_t stubs_find_body(const struct stubs *stubs, size_t offset);
// Adds a stub for the site of `request` that follows `routes`, of which there must be some, or else
// goes `otherwise`.
MUST_USE struct error *stubs_add_router(struct stubs *stubs, const struct stub_request *request,
                                        struct stub_routes *routes, struct stub_route otherwise,
                                        size_t *offset);

size_t stubs_size(const struct stubs *stubs);
// `bytes` will run at `remote_addr`, a multiple of 64.
void stubs_write(const struct stubs *stubs, uint64_t remote_addr, uint8_t *bytes);

const struct unwind_rows *stubs_unwind_rows(const struct stubs *stubs);

// Fills in all that a site says of its prelude.
void stubs_describe_prelude(struct site *site, const struct stub_request *request);
// `bytes` will run at `remote_addr`. The return of an entry gets `id` + 1.
void stubs_write_prelude(const struct stub_target *target, const struct stub_request *request,
                         uint64_t remote_addr, uint64_t stub_addr, uint32_t id, uint8_t *bytes);

// The number of the system call that is about to be made.
const struct expr *stubs_syscall_number(struct arena *arena);
// The first or the second value that the agent has found for a hook's event.
const struct expr *stubs_hook_value(struct arena *arena, unsigned index);
