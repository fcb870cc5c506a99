#include "process/remote_call_thread.h"

#include "process/memory.h"
#include "process/proc.h"

// A remote call uses less than half of NEEDED_BYTES. No goroutine has a stack below the other size.
enum { NEEDED_BYTES = 2048, SMALLEST_STACK_BYTES = 2048 };

enum room { ROOM_UNKNOWN, ROOM_LACKING, ROOM_ENOUGH };

// Go's `g` structure starts with the bounds of its stack, and a goroutine's has a power of two as
// its size. In C and in assembly code the register for `g` may hold anything.
static enum room find_room(const struct tracee *tracee, int memory_fd)
{
    uint64_t sp = registers_sp(&tracee->registers);
    struct {
        uint64_t start, end;
    } stack;
    if (error_discard(memory_read(memory_fd, registers_goroutine(&tracee->registers), &stack,
                                  sizeof stack)) ||
        sp < stack.start || sp > stack.end)
        return ROOM_UNKNOWN;
    if (sp - stack.start >= NEEDED_BYTES)
        return ROOM_ENOUGH;
    uint64_t size = stack.end - stack.start;
    return size >= SMALLEST_STACK_BYTES && !(size & (size - 1)) ? ROOM_LACKING : ROOM_UNKNOWN;
}

// Even a program in C may have loaded a library in Go.
static bool may_lack_room(enum room room, bool is_go)
{
    return room == ROOM_LACKING || (room == ROOM_UNKNOWN && is_go);
}

static bool hold_thread_with_room(const struct tracee *first, struct tracee *spare, int memory_fd)
{
    scoped_vec struct pids tids = {0};
    proc_list_threads(first->pid, &tids);
    vec_each (tid, &tids) {
        if (*tid == first->tid)
            continue;
        if (!error_discard(tracee_seize(spare, first->pid, *tid)) &&
            !error_discard(tracee_await_stop(spare)) && find_room(spare, memory_fd) == ROOM_ENOUGH)
            return true;
        tracee_release(spare);
    }
    return false;
}

struct error *remote_call_thread_hold(struct tracee *first, struct tracee *spare, int memory_fd,
                                      bool is_go, struct tracee **chosen)
{
    enum room room = find_room(first, memory_fd);
    *chosen = may_lack_room(room, is_go) && hold_thread_with_room(first, spare, memory_fd) ? spare
                                                                                           : first;
    if (*chosen == first && room == ROOM_LACKING)
        return error_hint(error_new("none of its threads has room on its stack for graft"),
                          "try again, or start the program under graft");
    return NULL;
}

struct tracee *remote_call_thread_pick(const struct stop_all *stopped, bool is_go)
{
    struct tracee *first = stopped->threads.items;
    enum room room = find_room(first, stopped->memory_fd);
    if (may_lack_room(room, is_go))
        vec_each (tracee, &stopped->threads)
            if (find_room(tracee, stopped->memory_fd) == ROOM_ENOUGH)
                return tracee;
    return room == ROOM_LACKING ? NULL : first;
}
