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

// From the stack pointer.
enum stub_slot {
    SLOT_RAX = -8,
    SLOT_RDX = -16,
    SLOT_RCX = -24,
    SLOT_R10 = -32,
    SLOT_R11 = -40,
    SLOT_RESUME = -48, // the address at which the prelude goes on; the probe's id lies before it
    SLOT_INTERRUPTED = -52,
    SLOT_ID = -56,
    SLOT_RECORD = -64,
    SLOT_FLAGS = -72, // in mid-function
    SLOT_THUNK = -72, // at an entry
    SLOT_FIRST_TEMPORARY = -80,
};

enum stub_register {
    STUB_RAX = 0,
    STUB_RSP = 7,
    STUB_R10 = 10,
    STUB_GENERAL_COUNT = 16,
    STUB_RIP = 16,
    STUB_XMM0 = 17,
    STUB_ST0 = 33,
    STUB_FLAGS = 49,
    STUB_FS_BASE = 58,
    STUB_XMM16 = 67,
};

struct stub {
    struct program_host host;
    struct assembler *a;
    const struct stub_target *target;
    const struct stub_request *request;
    const struct event_class *class;
    enum program_action action;
    int32_t stack_shift; // how far the prelude has lowered the stack pointer

    struct landmarks *landmarks;
    struct frame frame; // as of the last instruction

    struct strbuf program;
    uint8_t vector_bytes[32]; // how much of each vector register the program reads
    bool reads_x87, reads_flags;
};

// Sets `stub` up for one class, and builds its program.
void stub_init(struct stub *stub, const struct event_class *class, enum program_action action);

// Where the program's value of a general register is, from `stack`: a slot, or still the register.
struct operand stub_general(unsigned dwarf_register, struct operand stack);

// From the next instruction on, the slots count from there. It also notes any other change of
// `frame`.
void stub_rebase(struct stub *stub, uint8_t base_register, bool is_indirect, int32_t offset);

// Calls agent_hit(), which leaves its result in rax. Expects the agent in r11, and keeps it there.
void stub_emit_agent_call(struct stub *stub, struct label program);
// Sets the arithmetic flags from their slot. Changes rax.
void stub_emit_flags_restore(struct stub *stub, struct operand stack);

// Frees the record in r15, and returns to the address on the stack.
// `stub` may be NULL.
void stub_emit_last_steps(struct assembler *a, struct stub *stub);

// Whether generated code can work these out alone.
bool stub_can_filter(const struct stub *stub);
bool stub_can_capture(const struct stub *stub);

// These two change rdx alone. The payload goes after the raw event at rax, and up to 7 bytes of
// rubbish may follow it.
void stub_emit_filter(struct stub *stub, struct label rejected);
void stub_emit_capture(struct stub *stub);
