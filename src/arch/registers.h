// The general registers of a thread that ptrace has stopped.
#pragma once

#include "base/strbuf.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

struct registers {
    struct user_regs_struct raw; // as PTRACE_GETREGSET gives them
};

uint64_t registers_pc(const struct registers *registers);
void registers_set_pc(struct registers *registers, uint64_t remote_addr);
uint64_t registers_sp(const struct registers *registers);
// Where compiled Go code keeps the address of the runtime's `g`.
uint64_t registers_goroutine(const struct registers *registers);

// The number of the system call that the thread is in, or -1.
long registers_syscall(const struct registers *registers);
long registers_syscall_result(const struct registers *registers);
bool registers_at_syscall_entry(const struct registers *registers);

// Where the thread runs next: for a system call that will restart, that instruction.
uint64_t registers_next_pc(const struct registers *registers);

// Some system calls fail with EINTR after a mere ptrace stop. Has such a call restart instead,
// unless a signal handler runs. Says whether anything changed.
bool registers_restart_interrupted(struct registers *registers);
// A wait with a timeout goes on through restart_syscall(). Has it be made anew instead, with all of
// its timeout. Says whether anything changed.
bool registers_repeat_timed_wait(struct registers *registers);

// A call that a stopped thread makes for the tracer: a system call if `entry` is 0, else
// function(argument), which is run by the agent's remote_call at `entry` on a copy of `argument`.
struct remote_call {
    uint64_t gadget;
    long number;
    uint64_t arguments[6];
    uint64_t entry, function;
    const void *argument;
    size_t argument_size;
};

// Sets `registers` up to make the remote call. `stack` must be written at the address returned.
// Afterwards the thread resumes as it was, whether or not the tracer is still there.
uint64_t registers_divert(struct registers *registers, const struct remote_call *remote_call,
                          struct strbuf *stack);
// Whether a thread at the end of a system call has finished the remote call, and with what result.
bool registers_remote_call_result(const struct registers *registers,
                                  const struct remote_call *remote_call, long *result);

// A signal frame holds the place at which its thread was interrupted, and that may be on another
// stack. Looks at `bytes`, which were read from `remote_addr`.
struct signal_frame {
    uint64_t pc_addr, pc, sp;
};

bool registers_find_signal_frame(const uint8_t *bytes, size_t size, uint64_t remote_addr,
                                 struct signal_frame *frame);

// Where the jump that is encoded in `bytes` leads from `remote_addr`; 0 if it is no direct jump.
uint64_t registers_jump_target(const uint8_t *bytes, size_t size, uint64_t remote_addr);
