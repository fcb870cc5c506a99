// What a shim knows about the process that it is in.
#pragma once

#include "shim/runtime/system.h"
#include "shim_cpu.h"

#define FROM_PROGRAM __attribute__((weak, visibility("default")))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

struct shim_process {
    // This page is zero again in the child of a fork.
    _Alignas(CPU_PAGE_BYTES) struct {
        uint64_t generation; // differs from that of every ancestor; 0 until the first event
        int32_t pid;
        bool is_first_of_program; // nothing has been written since the exec
        struct writer *writers, *next_asked;
        int32_t busy_files; // threads that are changing a file's size
        int32_t exiting_tid;
    } own;

    _Alignas(CPU_PAGE_BYTES) struct agent agent; // as much of it as storing values takes
    struct cpu_state cpu;
    struct file_facts errors; // the standard error that it started with
    bool avoids_memory_call;  // process_vm_readv() might kill it
    bool is_stopped;          // events can only be counted
};

extern struct shim_process process;

// Looks for a seccomp filter that the process inherited, as each thread's first event does.
void process_find_filter_once(void);

// Maps the agent's return records, if that is still to be done.
bool process_has_records(void);

// Readies a thread for its first event, which may also be the first of a forked child. Returns the
// thread's id, or 0 for a task that borrows another's memory, as the child of a vfork does.
int32_t process_meet_thread(void);

// False in a task that was cloned behind the C library's back.
static inline bool process_is_libc_thread(int32_t tid)
{
    return cpu_thread_word(cpu_tid_offset(cpu_own_thread_pointer(), false)) == tid;
}

static inline bool process_may(enum agent_call call)
{
    return runtime_may(&process.agent, call);
}

// Holds back signals, but for faults, until the end of the scope.
#define HOLD_SIGNALS                                                                               \
    __attribute__((cleanup(process_release_signals), unused)) uint64_t mask_ =                     \
        process_hold_signals()
uint64_t process_hold_signals(void);
void process_release_signals(const uint64_t *mask);

// Writes a line to standard error, if that is still the file that the process started with.
// The arguments are those of system_write_message().
void process_say(const char *const *words, long cause);

// While this is set, calls come from code that the shim has called, and are only forwarded.
extern PER_THREAD bool process_is_calling_out;

// Runs code that is not the shim's own, on a spare stack. It may use any register, errno, and
// traced functions. Signals must be held.
void process_call_out(void (*function)(void *), void *argument);
