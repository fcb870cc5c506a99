#include "process/stop_all.h"

#include "base/map.h"
#include "image/address.h"
#include "process/memory.h"
#include "process/proc.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

// Signal handlers seldom use much stack, and a coroutine's stack may lie in a mapping of any size.
enum { STACK_SEARCH_BYTES = 256 * 1024, MAX_STACKS = 8 };

static bool is_ending(pid_t tid)
{
    struct proc_status status;
    return error_discard(proc_status(tid, &status)) || status.state == 'Z' || status.state == 'X';
}

// Interrupts all threads that are not in `seen`, and only then waits for them to stop.
static struct error *stop_new_threads(struct stop_all *stopped, pid_t pid, struct map *seen,
                                      bool *found_any)
{
    scoped_vec struct pids tids = {0};
    proc_list_threads(pid, &tids);
    size_t first = stopped->threads.count;
    scoped(error) failure = NULL;
    *found_any = false;
    vec_each (tid, &tids) {
        if (failure || map_get(seen, (uint64_t)*tid))
            continue;
        map_put(seen, (uint64_t)*tid, seen);
        *found_any = true;
        struct tracee tracee;
        failure = tracee_seize(&tracee, pid, *tid);
        if (!failure)
            vec_push(&stopped->threads, tracee);
        else if (is_ending(*tid))
            error_free(take(failure));
    }
    // The leader last: if it exits, that shows only once the others are collected.
    for (size_t i = stopped->threads.count; i-- > first;) {
        struct tracee *tracee = &stopped->threads.items[i];
        scoped(error) error = tracee_await_stop(tracee);
        if (error && (!tracee->is_held || is_ending(tracee->tid))) {
            tracee_release(tracee);
            vec_swap_remove(&stopped->threads, i);
        } else if (!failure) {
            failure = take(error);
        }
    }
    return take(failure);
}

// Notes the signal frames above `sp`. Those that interrupted another stack add it to `stacks`.
static void search_stack(struct stop_all *stopped, size_t thread, const struct maps *maps,
                         uint64_t sp, uint8_t *bytes, struct addresses *stacks)
{
    const struct mapping *mapping = maps_at(maps, sp);
    size_t size = STACK_SEARCH_BYTES;
    if (mapping && mapping->end - sp < size)
        size = mapping->end - sp;
    // Unlike /proc/PID/mem, this stops at a guard page.
    ssize_t got = process_vm_readv(stopped->threads.items[thread].tid, &(struct iovec){bytes, size},
                                   1, &(struct iovec){(void *)sp, size}, 1, 0);
    size = got < 0 ? 0 : (size_t)got;
    struct signal_frame frame;
    for (size_t at = 0; registers_find_signal_frame(bytes + at, size - at, sp + at, &frame);
         at = frame.pc_addr - sp) {
        vec_push(&stopped->positions,
                 (struct position){frame.pc, thread, frame.pc_addr, 0, frame.sp});
        if (frame.sp - sp >= size && stacks->count < MAX_STACKS)
            vec_push(stacks, frame.sp);
    }
}

static void find_positions(struct stop_all *stopped, const struct maps *maps)
{
    scoped_free uint8_t *bytes = xrealloc(NULL, STACK_SEARCH_BYTES, 1);
    for (size_t thread = 0; thread < stopped->threads.count; thread++) {
        const struct registers *registers = &stopped->threads.items[thread].registers;
        vec_push(&stopped->positions,
                 (struct position){registers_pc(registers), thread, 0,
                                   registers_pc(registers) - registers_next_pc(registers),
                                   registers_sp(registers)});
        scoped_vec struct addresses stacks = {0};
        vec_push(&stacks, registers_sp(registers));
        for (size_t i = 0; i < stacks.count; i++)
            search_stack(stopped, thread, maps, stacks.items[i], bytes, &stacks);
    }
}

struct error *stop_all_begin(struct stop_all *stopped, pid_t pid, int memory_fd,
                             const struct maps *maps)
{
    stopped->memory_fd = memory_fd;
    scoped_map seen = {0};
    for (bool found_any = true; found_any;)
        TRY(stop_new_threads(stopped, pid, &seen, &found_any));
    if (!stopped->threads.count)
        return error_os(ESRCH, "process %d has ended", pid);
    TRY(tracee_check_memory(stopped->threads.items[0].tid, memory_fd));
    find_positions(stopped, maps);
    return NULL;
}

void stop_all_end(struct stop_all *stopped)
{
    vec_each (tracee, &stopped->threads)
        tracee_release(tracee);
    vec_fini(&stopped->threads);
    vec_fini(&stopped->positions);
}

struct error *stop_all_move(struct stop_all *stopped, struct position *position, uint64_t pc)
{
    position->pc = pc;
    if (position->pc_addr)
        return memory_write(stopped->memory_fd, position->pc_addr, &pc, sizeof pc);
    struct tracee *tracee = &stopped->threads.items[position->thread];
    registers_set_pc(&tracee->registers, pc);
    return tracee_store_registers(tracee);
}

bool stop_all_is_stale(const struct stop_all *stopped, const struct position *position)
{
    uint64_t blocked;
    return position->pc_addr &&
           ptrace(PTRACE_GETSIGMASK, stopped->threads.items[position->thread].tid, sizeof blocked,
                  &blocked) == 0 &&
           !(blocked >> (SIGSEGV - 1) & 1);
}

static bool is_fault(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE;
}

bool stop_all_may_have_faulted(const struct stop_all *stopped, const struct position *position)
{
    const struct tracee *tracee = &stopped->threads.items[position->thread];
    if (position->pc_addr || is_fault(tracee->signal))
        return true;
    // A thread stops for its tracer before it takes a signal from its queue.
    siginfo_t queued[16];
    struct __ptrace_peeksiginfo_args range = {.nr = COUNT_OF(queued)};
    for (long count; (count = ptrace(PTRACE_PEEKSIGINFO, tracee->tid, &range, queued)) > 0;
         range.off += (uint64_t)count)
        for (long i = 0; i < count; i++)
            if (is_fault(queued[i].si_signo))
                return true;
    return false;
}
