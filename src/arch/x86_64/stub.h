// What the parts of one stub share.
//
// A stub works in rax, rcx, rdx, r10 and r11, and keeps the program's values of those in the 128
// bytes below the stack pointer, which the kernel spares when it delivers a signal. At an entry or
// a return nothing lives there; elsewhere the prelude has first stepped over the program's red
// zone.
#pragma once

#include "abi/agent.h"
#include "arch/stubs.h"
#include "arch/x86_64/assembler.h"
#include "arch/x86_64/frames.h"
#include "event/program.h"

enum { RED_ZONE_BYTES = 128 };

// Of four bytes each, from the address at which a prelude goes on.
enum site_word {
    SITE_ID = -4,
    // A jump that leads here stays in its function. The start counts from that address too.
    SITE_INSIDE_SIZE = -8,
    SITE_INSIDE_START = -12,
    SITE_CALLEE = -8, // the distance to the function, or to the slot of an import
};

// Whether the site has SITE_CALLEE. Stubs that need the function's address can then be shared.
bool stub_knows_callee(const struct stub_request *request);

#define agent_field(name) qword(r11, offsetof(struct agent, name))
#define record_field(base, name) qword(base, offsetof(struct return_record, name))

struct stub {
    struct program_host host;
    struct assembler *a;
    const struct stub_target *target;
    const struct stub_request *request;
    const struct event_class *class;
    enum probe_role role;
    int32_t stack_shift; // how far the prelude has lowered the stack pointer

    struct unwind_rows *unwind_rows;
    struct frame frame; // as of the last instruction

    struct strbuf program;
    size_t on_return, on_thunk, return_program; // where in the code its program leads
    size_t body;                                // where it goes on after its prologue
    size_t own_program;                         // and where that is
    uint8_t vector_bytes[32]; // how much of each vector register the program reads
    bool reads_x87, reads_flags;
    enum {
        RECORDS_NOTHING,
        RECORDS_CAPTURE,
        RECORDS_COPIES,
        RECORDS_TALLY
    } records; // without the agent
};

// Sets `stub` up for one class, and builds its program.
void stub_init(struct stub *stub, const struct event_class *class, enum probe_role role);

// The same for a request that has a span.
void stub_init_span(struct stub *stub);

// Its program must have one.
static inline struct program_tally *stub_program_tally(const struct stub *stub)
{
    return (void *)(stub->program.bytes + ((struct program *)stub->program.bytes)->tally);
}

// Where the program's value of a general register is, from `stack`: a slot, or still the register.
struct operand stub_general(unsigned dwarf_register, struct operand stack);

// The register, by DWARF's number, whose low word lies at that offset into hit.registers; or -1.
int stub_passed_register(const struct stub *stub, int32_t offset);
// Loads the program's value of such a register into rdx.
void stub_emit_register(struct stub *stub, unsigned number);

// Loads the event's id. At a return it first loads the record into rdx.
static inline void stub_emit_id(struct stub *stub, struct operand into)
{
    if (stub->role == ROLE_RETURN)
        emit(stub->a, MOV, rdx, qword(rsp, SLOT_RECORD));
    emit(stub->a, MOV, into,
         stub->role == ROLE_RETURN ? dword(rdx, offsetof(struct return_record, id))
                                   : dword(rsp, SLOT_ID));
}

// From the next instruction on, the slots count from there. It also notes any other change of
// `frame`.
void stub_rebase(struct stub *stub, uint8_t base_register, bool is_indirect, int32_t offset);

// Calls agent_hit(), which leaves its result in rax. Expects the agent in r11, and keeps it there.
void stub_emit_agent_call(struct stub *stub, struct label program);
// Sets the arithmetic flags from their slot. Changes rax.
void stub_emit_flags_restore(struct stub *stub, struct operand stack);

// Starts a stub that a prelude has jumped to: saves the registers and the flags, and loads the
// agent. Except at an exit, it also puts the site's id in its slot.
void stub_emit_prologue(struct stub *stub);
void stub_emit_epilogue(struct stub *stub);
// Two parts of the prologue: it saves rcx and rdx, and where to go on; and the flags, through rax.
void stub_emit_first_saves(struct stub *stub);
void stub_emit_flags_save(struct stub *stub);
// Ends the stub with its program, at that label.
void stub_emit_program(struct stub *stub, struct label label);

// At an entry, these put its record in the slot for that, and change rax and rdx. The first takes
// only the commonest case. The second puts 0 for a tail call, and leaves only what the agent must
// decide.
void stub_emit_find_free(struct stub *stub, struct label other);
void stub_emit_find_for_entry(struct stub *stub, struct label unknown);
// Goes to `tail_call` for most entries that are one, and changes rax and rdx.
void stub_emit_tail_call_test(struct stub *stub, struct label tail_call);
// Opens the call in that record.
void stub_emit_open(struct stub *stub, struct label on_return);
// For an entry that is not recorded. Falls through if only the agent can deal with it.
void stub_emit_silent_entry(struct stub *stub, struct label done);

// The whole stub for ROLE_EXIT, ROLE_HAND_OVER or ROLE_JUMP.
void stub_emit_exit(struct stub *stub);
// The code that the thunk goes on to. `stub` is one for ROLE_EXIT.
void stub_emit_after_thunk(struct stub *stub);

// The ways to append the event (abi/pool.h), with the thread buffer in r10.
#define thread_buffer_offset(name) offsetof(struct pool, thread_buffers[0].name)
void stub_emit_find_thread_buffer_with(struct stub *stub, struct operand agent, struct operand into,
                                       struct label unknown);

static inline void stub_emit_find_thread_buffer(struct stub *stub, struct label unknown)
{
    stub_emit_find_thread_buffer_with(stub, r11, r10, unknown);
}

// Comes before the prologue, and goes straight back to the prelude if the thread is in no scope.
void stub_emit_outside_test(struct stub *stub);
// Whether the stub has ACTION_TEST_SCOPE, and can take that action alone. The test falls through if
// the other actions are to be taken. It needs the thread buffer, and changes rax and rdx.
bool stub_tests_scope(const struct stub *stub);
void stub_emit_scope_test(struct stub *stub, struct label rejected, struct label unknown);

// Counts a hit that a filter has rejected (struct rejections), and falls through. Changes rcx.
// stub_emit_locked_rejection() belongs at `no_vtid`.
void stub_emit_rejection(struct stub *stub, struct label no_vtid);
void stub_emit_locked_rejection(struct stub *stub, struct label done);

// A probe in the middle of a function may be inside one of the program's own sequences.
static inline bool stub_uses_sequence(const struct stub *stub)
{
    return stub->records != RECORDS_TALLY &&
           (stub->role == ROLE_RETURN || !stub->request->is_mid_function);
}

struct sequence {
    struct label descriptor, start, aborted, rejected;
    size_t size;
};
// In a restartable sequence. stub_emit_sequence_exits() must follow where nothing falls into it.
// They go to `rejected` if a filter on a text has failed, and else to `other` if the event has not
// been appended.
struct sequence stub_emit_sequence(struct stub *stub, struct label other);
void stub_emit_sequence_exits(struct stub *stub, struct sequence sequence, struct label rejected,
                              struct label other);
// With the two swaps. At `interrupted`, SLOT_CURSOR has what must be unpinned.
void stub_emit_swaps(struct stub *stub, struct label no_room, struct label interrupted);

struct tally_paths {
    struct label later_page, page_found, other_record, record_found;
};
// In place of the event of an entry or a probe, with the thread buffer in r10.
// stub_emit_tally_exits() must follow where nothing falls into it.
struct tally_paths stub_emit_tally(struct stub *stub, struct label to_agent);
void stub_emit_tally_exits(struct stub *stub, const struct tally_paths *paths,
                           struct label to_agent);
// For a probe that only counts, in fewer registers and before the prologue. It falls through to
// that if it can't.
void stub_emit_count(struct stub *stub);
// In place of a return, up to and with the epilogue at `done`. It falls through for the agent.
void stub_emit_tally_return(struct stub *stub, struct label done);

// Around a sequence with copies. The second comes only if the agent is not called. They change rax,
// rcx and rdx.
void stub_emit_timer_start(struct stub *stub);
void stub_emit_timer_stop(struct stub *stub, bool is_rejected);

// Whether generated code may record events of this kind in this process.
bool stub_may_record(const struct stub *stub);
// Whether it can work these out alone.
bool stub_can_filter(const struct stub *stub);
bool stub_can_capture(const struct stub *stub);
bool stub_can_copy(const struct stub *stub);
bool stub_can_tally(const struct stub *stub);

// Goes to `rejected` if the filter fails for the return address alone. Changes rax and rdx.
void stub_emit_caller_test(struct stub *stub, struct label rejected);

// The whole stub for stubs_add_router().
void stub_emit_router(struct stub *stub, struct stub_routes *routes, struct stub_route otherwise);

// These two change rdx alone. The payload goes after the raw event at rcx, and up to 7 bytes of
// rubbish may follow it.
void stub_emit_filter(struct stub *stub, struct label rejected);
void stub_emit_capture(struct stub *stub);
// Puts what the return takes from the entry into the record in its slot. Changes rax, rcx and rdx.
void stub_emit_saves(struct stub *stub);
// Leaves to the agent each return that may have failed, for its errno. Changes rdx.
void stub_emit_failure_test(struct stub *stub, struct label failed);

// These two read the heap, inside a sequence and with r10 in SLOT_THREAD_BUFFER. They change rax
// and rdx, and on the way to a label r10 and r11 too. The payload goes to rcx, which is left at its
// end; rubbish may follow as above.
void stub_emit_text_filter(struct stub *stub, struct label rejected, struct label miss);
void stub_emit_copies(struct stub *stub, struct label miss);
