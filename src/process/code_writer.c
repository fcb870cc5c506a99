#include "process/code_writer.h"

#include "base/clock.h"
#include "process/denial.h"
#include "process/memory.h"
#include "process/proc.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

enum { BYTES_PER_STOP = 16 * 1024, RESPITE_NS = NS_PER_MS };

struct code_writer code_writer_for(pid_t pid, pid_t tid, int memory_fd)
{
    return (struct code_writer){.pid = pid, .tid = tid, .memory_fd = memory_fd, .thread_fd = -1};
}

void code_writer_fini(struct code_writer *writer)
{
    fd_cleanup(&writer->thread_fd);
    writer->thread_fd = -1;
    tracee_release(&writer->tracee);
}

static struct error *hold_thread(struct code_writer *writer)
{
    if (!proc_is_alive(writer->tid, NULL))
        writer->tid = proc_live_thread(writer->pid);
    if (!tracee_is_stopped(writer->tid)) {
        TRY(tracee_seize(&writer->tracee, writer->pid, writer->tid));
        TRY(tracee_await_stop(&writer->tracee));
    }
    TRY(tracee_check_memory(writer->tid, writer->memory_fd));
    return memory_open(writer->tid, &writer->thread_fd);
}

struct error *code_writer_write_at_once(struct code_writer *writer, uint64_t remote_addr,
                                        const void *bytes, size_t size, bool *is_written)
{
    *is_written = false;
    for (; writer->route != CODE_ROUTE_WORDS; writer->route++) {
        bool has_thread = writer->route == CODE_ROUTE_THREAD;
        scoped(error) error = memory_write(has_thread ? writer->thread_fd : writer->memory_fd,
                                           remote_addr, bytes, size);
        *is_written = !error;
        if (!error || error->os_code == ESRCH)
            return take(error);
        if (!has_thread)
            TRY(hold_thread(writer),
                "this kernel lets graft write code only through a thread that it holds");
    }
    return NULL;
}

// `size` is at most that of a word.
static struct error *poke(const struct code_writer *writer, uint64_t remote_addr,
                          const uint8_t *bytes, size_t size)
{
    uint64_t word, start = remote_addr;
    if (size < sizeof word) {
        // The word's other bytes must not be in the next page, which may be absent or be data.
        uint64_t page_end = ((remote_addr + size - 1) | ((uint64_t)getpagesize() - 1)) + 1;
        start = page_end - remote_addr < sizeof word ? page_end - sizeof word : remote_addr;
        TRY(memory_read(writer->memory_fd, start, &word, sizeof word));
    }
    memcpy((uint8_t *)&word + (remote_addr - start), bytes, size);
    if (ptrace(PTRACE_POKETEXT, writer->tid, start, word) == 0)
        return NULL;
    int cause = errno;
    TRY(memory_read(writer->memory_fd, start, &word, sizeof word)); // the page may be gone
    struct error *error = error_os(
        cause, "the kernel lets neither /proc nor ptrace write its code at %#" PRIx64, remote_addr);
    return cause == ESRCH ? error : denial_for_good(error);
}

// Words are slow, and the program must not stand still for all of a large write.
static struct error *give_respite(struct code_writer *writer)
{
    code_writer_fini(writer);
    clock_sleep_ns(RESPITE_NS);
    return hold_thread(writer);
}

struct error *code_writer_write(struct code_writer *writer, uint64_t remote_addr, const void *bytes,
                                size_t size)
{
    bool is_written;
    TRY(code_writer_write_at_once(writer, remote_addr, bytes, size, &is_written));
    for (size_t at = 0; !is_written && at < size; at += sizeof(uint64_t)) {
        if (at && at % BYTES_PER_STOP == 0 && writer->tracee.is_held)
            TRY(give_respite(writer));
        TRY(poke(writer, remote_addr + at, (const uint8_t *)bytes + at,
                 size - at < sizeof(uint64_t) ? size - at : sizeof(uint64_t)));
    }
    return NULL;
}
