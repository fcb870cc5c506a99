#include "shim/runtime/process.h"

#include "agent/spare_stack.h"

#include <linux/prctl.h>

#define NOT_HELD UINT64_MAX

struct shim_process process;
PER_THREAD bool process_is_calling_out;

static uint64_t generations;
static struct spare_stacks stacks;

uint64_t process_hold_signals(void)
{
    uint64_t before = NOT_HELD;
    if (process_may(CALL_HOLD_SIGNALS))
        runtime_hold_signals(&before);
    return before;
}

void process_release_signals(const uint64_t *mask)
{
    if (*mask != NOT_HELD)
        runtime_release_signals(mask);
}

void process_say(const char *const *words, long cause)
{
    enum { ERRORS_FD = 2 };
    if (!process_may(CALL_USE_FILES))
        return;
    HOLD_SIGNALS;
    struct file_facts now = system_file_facts(ERRORS_FD);
    if (now.device != process.errors.device || now.inode != process.errors.inode)
        return;
    system_write_message(ERRORS_FD, words, cause);
}

// A filter that was there before the shim can't be read, so it is not known to allow anything.
static bool has_seccomp_filter(char *status, size_t size)
{
    if (system_read_file("/proc/thread-self/status", status, size) < 0)
        return system_call(prctl, PR_GET_SECCOMP) > 0;
    for (const char *at = status; *at; at++)
        if (text_after(at, "\nSeccomp:\t"))
            return !text_after(at, "\nSeccomp:\t0");
    return true;
}

static void find_filter(void)
{
    enum { STATUS_BYTES = 64 << 10 };
    char *status = process.avoids_memory_call ? NULL : (char *)runtime_map_data(STATUS_BYTES);
    if (!status || has_seccomp_filter(status, STATUS_BYTES)) {
        process.avoids_memory_call = true;
        __atomic_fetch_or(&process.agent.settings.denied_calls, CALL_TUNE_FILES, __ATOMIC_RELAXED);
    }
    if (status)
        system_call(munmap, status, STATUS_BYTES);
}

void process_find_filter_once(void)
{
    static bool has_looked;
    if (!load_acquire(&has_looked) && process_may(CALL_USE_FILES))
        find_filter();
    store_release(&has_looked, true);
}

bool process_has_records(void)
{
    if (!load_acquire(&process.agent.records) && process_may(CALL_USE_FILES)) {
        uint64_t records = runtime_map_data(sizeof(struct records));
        if (records && !swap_atomic(&process.agent.records, 0, records))
            system_call(munmap, records, sizeof(struct records));
    }
    return load_acquire(&process.agent.records);
}

int32_t process_meet_thread(void)
{
    int32_t pid = (int32_t)system_call(getpid, 0), tid = (int32_t)system_call(gettid, 0);
    if (process.own.pid && process.own.pid != pid && !process_is_libc_thread(tid))
        return 0;
    process.own.pid = pid;
    if (!process_has_records())
        return 0;
    swap_atomic(&process.own.generation, 0, add_atomic(&generations, 1));
    find_filter();
    return tid;
}

// None where signals can't be held: a handler must not run there.
static struct spare_stack *take_stack(void)
{
    if (!process_may(CALL_HOLD_SIGNALS))
        return NULL;
    bool may_map = process_may(CALLS_FILTER_SEEN | CALL_MAP_DATA);
    return spare_stack_take(&stacks, SPARE_STACK_TAKEN, SPARE_STACK_BYTES,
                            may_map ? SPARE_STACK_MAY_MAP : 0);
}

void process_call_out(void (*function)(void *), void *argument)
{
    int64_t offset = process.agent.settings.errno_offset;
    int unused = 0;
    int *error = offset ? (int *)(cpu_own_thread_pointer() + (uint64_t)offset) : &unused;
    int saved = *error;
    bool was_calling_out = process_is_calling_out;
    process_is_calling_out = true;
    struct spare_stack *stack = take_stack();
    graft_shim_call_foreign(function, argument, process.cpu, spare_stack_top(stack));
    spare_stack_release(stack);
    process_is_calling_out = was_calling_out;
    *error = saved;
}
