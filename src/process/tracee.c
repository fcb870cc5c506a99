#include "process/tracee.h"

#include "base/clock.h"
#include "process/denial.h"
#include "process/identity.h"
#include "process/memory.h"
#include "process/proc.h"
#include "process/rseq.h"
#include "process/seccomp_filters.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STOP_TIMEOUT_MS = 2000, EXEC_TIMEOUT_MS = 60000, MAX_STOPS = 1000, MAX_AWAITED = 16 };
enum { OTHER_GRAFT_TIMEOUT_MS = 5000, SEIZE_TRIES = 3 };
enum { SYSCALL_STOP = SIGTRAP | 0x80 };

enum stop { STOP_INTERRUPT, STOP_SIGNAL, STOP_SYSCALL, STOP_EXEC };

static struct error *move_registers(struct tracee *tracee, enum __ptrace_request request)
{
    struct iovec set = {&tracee->registers.raw, sizeof tracee->registers.raw};
    if (ptrace(request, tracee->tid, NT_PRSTATUS, &set) < 0)
        return error_os(errno, "cannot reach the registers of thread %d", tracee->tid);
    if (set.iov_len != sizeof tracee->registers.raw)
        return error_os(ENOEXEC, "it is a 32-bit program");
    return NULL;
}

struct error *tracee_store_registers(struct tracee *tracee)
{
    return move_registers(tracee, PTRACE_SETREGSET);
}

// A ring of the threads that were last asked to stop and have not stopped yet; 0 is a free slot.
static pid_t awaited[MAX_AWAITED];
static size_t oldest_awaited;

static void note_awaited(pid_t tid)
{
    awaited[oldest_awaited] = tid;
    oldest_awaited = (oldest_awaited + 1) % MAX_AWAITED;
}

static void forget_awaited(pid_t tid)
{
    for (size_t i = 0; i < MAX_AWAITED; i++)
        if (awaited[i] == tid)
            awaited[i] = 0;
}

// Says whether the thread has stopped.
static bool undo_interruption(pid_t tid)
{
    struct tracee tracee = {.tid = tid};
    if (error_discard(move_registers(&tracee, PTRACE_GETREGSET)))
        return false;
    if (registers_restart_interrupted(&tracee.registers))
        error_free(tracee_store_registers(&tracee));
    return true;
}

// A thread's EINTR must not wait until all the others have stopped: graft may die meanwhile.
// Unless it `has_time`, this ends at the first that still runs, to keep the stop short.
static void undo_interruptions(bool has_time)
{
    for (size_t i = 0; i < MAX_AWAITED; i++) {
        pid_t *tid = &awaited[(oldest_awaited + i) % MAX_AWAITED];
        if (*tid && undo_interruption(*tid))
            *tid = 0;
        else if (*tid && !has_time)
            return;
    }
}

// The end of a process of graft's own is left for tracee_reap(), which wants its status.
static void collect_end(const struct tracee *tracee)
{
    struct proc_status status;
    if (tracee->tid != tracee->pid || error_discard(proc_status(tracee->pid, &status)) ||
        status.parent != getpid())
        waitpid(tracee->tid, NULL, __WALL | WNOHANG);
}

// Returns the status of a new stop, 0 if there is none yet, or -1 if the thread is gone.
static int poll_stop(struct tracee *tracee)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)tracee->tid, &info, WEXITED | __WALL | WNOHANG | WNOWAIT) < 0) {
        // A thread that executes a program takes over its process's id.
        if (tracee->tid == tracee->pid || !tracee->may_exec)
            return -1;
        tracee->tid = tracee->pid;
        return poll_stop(tracee);
    }
    if (!info.si_pid)
        return 0;
    if (info.si_code != CLD_TRAPPED) {
        collect_end(tracee);
        return -1;
    }
    // Without WEXITED this takes the stop alone, even if the thread has been killed meanwhile.
    info.si_pid = 0;
    waitid(P_PID, (id_t)tracee->tid, &info, WSTOPPED | __WALL | WNOHANG);
    return info.si_pid ? info.si_status : 0;
}

// The kernel aborts a restartable sequence as the thread resumes, but only if it is still inside.
// After a remote call, or in moved code, it would go on with the sequence unguarded.
static struct error *abort_sequence(struct tracee *tracee)
{
    uint64_t pc = registers_pc(&tracee->registers);
    uint64_t next =
        registers_syscall(&tracee->registers) < 0 ? rseq_resume_pc(tracee->tid, pc) : pc;
    registers_set_pc(&tracee->registers, next);
    return next == pc ? NULL : tracee_store_registers(tracee);
}

static struct error *await(struct tracee *tracee, uint64_t timeout_ms, enum stop *stop)
{
    uint64_t deadline_ns = clock_now_ns() + timeout_ms * NS_PER_MS;
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    forget_awaited(tracee->tid);
    int status;
    while (!(status = poll_stop(tracee))) {
        undo_interruptions(true);
        if (clock_now_ns() > deadline_ns)
            return error_os(ETIMEDOUT, "thread %d does not stop", tracee->tid);
        sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = 10 * NS_PER_MS});
    }
    if (status < 0) {
        tracee->is_held = false;
        return error_os(ESRCH, "thread %d has ended", tracee->tid);
    }
    tracee->is_stopped = true;
    if (status >> 8)
        *stop = status >> 8 == PTRACE_EVENT_EXEC ? STOP_EXEC : STOP_INTERRUPT;
    else
        *stop = status == SYSCALL_STOP ? STOP_SYSCALL : STOP_SIGNAL;
    tracee->signal = *stop == STOP_SIGNAL ? status : 0;
    TRY(move_registers(tracee, PTRACE_GETREGSET));
    return abort_sequence(tracee);
}

static struct error *resume(struct tracee *tracee, enum __ptrace_request request,
                            uint64_t timeout_ms, enum stop *stop)
{
    ptrace(request, tracee->tid, 0, (long)tracee->signal); // the next wait reports a kill
    tracee->signal = 0;
    tracee->is_stopped = false;
    return await(tracee, timeout_ms, stop);
}

// A tracer that is dying lets go by itself, and graft holds a thread only for a moment.
static bool is_passing_graft(pid_t tracer)
{
    struct proc_status status;
    if (!tracer || tracer == getpid() || error_discard(proc_status(tracer, &status)))
        return false;
    return status.is_dying ||
           (status.state != 'T' && (strcmp(status.name, TRACEE_GUARDIAN_NAME) == 0 ||
                                    identity_is_graft(identity_of_program(tracer))));
}

pid_t tracee_await_other_graft(pid_t tid)
{
    uint64_t deadline_ns = clock_now_ns() + OTHER_GRAFT_TIMEOUT_MS * (uint64_t)NS_PER_MS;
    struct proc_status status;
    for (pid_t last = 0; !error_discard(proc_status(tid, &status)); last = status.tracer) {
        // One that is gone by the time that it is looked at has let go, as a second look shows.
        bool stays = status.tracer == last && !is_passing_graft(status.tracer);
        if (!status.tracer || stays || clock_now_ns() >= deadline_ns)
            return status.tracer;
        clock_sleep_ns(NS_PER_MS);
    }
    return 0;
}

static struct error *seize(pid_t tid)
{
    for (int tries = 1;; tries++) {
        if (ptrace(PTRACE_SEIZE, tid, 0, (long)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC)) == 0)
            return NULL;
        int cause = errno;
        struct proc_status status;
        bool exists = !error_discard(proc_status(tid, &status));
        // It is still graft's if it did not stop in time when it was last asked.
        if (exists && status.tracer == getpid())
            return NULL;
        // With no tracer now, another graft may have let go this instant.
        if (!exists || cause != EPERM || tries == SEIZE_TRIES ||
            (status.tracer && !is_passing_graft(status.tracer)))
            return denial_of_ptrace(tid, cause);
        tracee_await_other_graft(tid);
    }
}

struct error *tracee_seize(struct tracee *tracee, pid_t pid, pid_t tid)
{
    *tracee = (struct tracee){.pid = pid, .tid = tid};
    TRY(seize(tid));
    tracee->is_held = true;
    ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    undo_interruptions(false);
    note_awaited(tid);
    return NULL;
}

struct error *tracee_await_stop(struct tracee *tracee)
{
    enum stop stop = STOP_INTERRUPT;
    TRY(await(tracee, STOP_TIMEOUT_MS, &stop));
    if (stop == STOP_EXEC)
        return error_os(ESRCH, "process %d has just executed another program", tracee->pid);
    struct registers repeating = tracee->registers;
    if (registers_repeat_timed_wait(&repeating) && !seccomp_filters_allow_restart(tracee->tid))
        tracee->registers = repeating;
    else if (!registers_restart_interrupted(&tracee->registers))
        return NULL;
    return tracee_store_registers(tracee);
}

bool tracee_is_stopped(pid_t tid)
{
    return ptrace(PTRACE_GETEVENTMSG, tid, 0, &(unsigned long){0}) == 0;
}

// The kernel gives each program random bytes of its own, which no other can know.
struct error *tracee_check_memory(pid_t tid, int memory_fd)
{
    uint64_t remote_addr = memory_auxiliary_value(tid, AT_RANDOM);
    errno = 0;
    long seen = ptrace(PTRACE_PEEKDATA, tid, remote_addr, 0), expected;
    if (errno == ESRCH)
        return error_os(ESRCH, "thread %d has ended", tid);
    bool is_seen = !errno;
    bool is_expected =
        !error_discard(memory_read(memory_fd, remote_addr, &expected, sizeof expected));
    if (is_seen != is_expected || (is_seen && seen != expected))
        return error_os(ESRCH, "thread %d has executed another program", tid);
    return NULL;
}

void tracee_release(struct tracee *tracee)
{
    forget_awaited(tracee->tid);
    if (tracee->is_held && tracee->is_stopped)
        ptrace(PTRACE_DETACH, tracee->tid, 0, (long)tracee->signal);
    else if (tracee->is_held)
        ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0);
    tracee->is_held = tracee->is_stopped = false;
}

// Runs no instruction, but lets the kernel deliver the signal that the thread stopped for, and
// brings it to the place where an interrupted system call is restarted.
static struct error *settle(struct tracee *tracee)
{
    enum stop stop = STOP_INTERRUPT;
    do {
        ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0);
        TRY(resume(tracee, PTRACE_CONT, STOP_TIMEOUT_MS, &stop));
    } while (stop != STOP_INTERRUPT);
    return NULL;
}

// Stops early, with `is_done` unset, for a signal that comes before the remote call has had any
// effect.
static struct error *watch(struct tracee *tracee, const struct remote_call *remote_call,
                           struct remote_call_observer *observer, long *result, bool *is_done)
{
    scoped(error) observed = NULL;
    bool has_begun = false;
    for (int stops = 0; stops < MAX_STOPS; stops++) {
        enum stop stop = STOP_INTERRUPT;
        TRY(resume(tracee, PTRACE_SYSCALL, STOP_TIMEOUT_MS, &stop));
        if (stop == STOP_SIGNAL && !has_begun)
            return NULL;
        if (stop != STOP_SYSCALL)
            continue;
        has_begun = true;
        if (registers_at_syscall_entry(&tracee->registers))
            continue;
        if ((*is_done = registers_remote_call_result(&tracee->registers, remote_call, result)))
            return take(observed);
        if (observer && !observed)
            observed = observer->after_syscall(observer, registers_syscall(&tracee->registers),
                                               registers_syscall_result(&tracee->registers));
    }
    return error_new("thread %d does not finish a system call for graft", tracee->tid);
}

struct error *tracee_run(struct tracee *tracee, int memory_fd,
                         const struct remote_call *remote_call,
                         struct remote_call_observer *observer, long *result)
{
    TRY(tracee_check_memory(tracee->tid, memory_fd));
    for (int tries = 0; tries < MAX_STOPS; tries++) {
        if (tracee->signal)
            TRY(settle(tracee));
        struct registers own = tracee->registers, diverted = own;
        scoped_strbuf stack = {0};
        uint64_t bottom = registers_divert(&diverted, remote_call, &stack);
        TRY(memory_write(memory_fd, bottom, stack.bytes, stack.length));
        tracee->registers = diverted;
        TRY(tracee_store_registers(tracee));

        bool is_done = false;
        scoped(error) failure = watch(tracee, remote_call, observer, result, &is_done);
        if (failure && !is_done)
            return take(failure);
        tracee->registers = own;
        TRY(tracee_store_registers(tracee));
        if (is_done) {
            TRY(settle(tracee));
            return take(failure);
        }
    }
    return error_new("signals leave thread %d no time for graft", tracee->tid);
}

struct error *tracee_follow_exec(struct tracee *tracee, bool *has_executed)
{
    *has_executed = false;
    tracee->may_exec = true;
    bool is_in_exec = false;
    for (int stops = 0; stops < MAX_STOPS; stops++) {
        enum stop stop = STOP_INTERRUPT;
        TRY(resume(tracee, PTRACE_SYSCALL, is_in_exec ? EXEC_TIMEOUT_MS : STOP_TIMEOUT_MS, &stop));
        *has_executed |= stop == STOP_EXEC;
        if (stop != STOP_SYSCALL)
            continue;
        if (is_in_exec)
            return NULL;
        long number = registers_syscall(&tracee->registers);
        is_in_exec = number == SYS_execve || number == SYS_execveat;
    }
    return NULL; // a signal handler has jumped out of the remote call
}

pid_t tracee_reap(int *wait_status)
{
    for (;;) {
        pid_t pid = waitpid(-1, wait_status, __WALL | WNOHANG);
        if (pid <= 0)
            return 0;
        if (!WIFSTOPPED(*wait_status))
            return pid;
        int signal = *wait_status >> 8;
        undo_interruption(pid);
        ptrace(PTRACE_DETACH, pid, 0, (long)(signal < NSIG ? signal : 0));
    }
}
