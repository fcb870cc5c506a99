#include "shim/runtime/process.h"

#include "agent/spare_stack.h"
#include "shim/runtime/interposers.h"
#include "shim/runtime/loader.h"
#include "shim/runtime/output.h"
#include "shim/runtime/weak.h"

#include <linux/mman.h>
#include <linux/prctl.h>

#define FROM_PROGRAM __attribute__((weak, visibility("default")))

extern char **environ FROM_PROGRAM;
extern long *__libc_stack_end FROM_PROGRAM;
extern int __libc_enable_secure FROM_PROGRAM;

struct shim_process process;
PER_THREAD bool process_is_calling_out;

static uint64_t generations;
static struct spare_stacks stacks;

// `environ` is not set until the C library has started, but the kernel left it all on the stack.
static void read_start_up_stack(struct program_start *start)
{
    enum { LEAST_STACK_BYTES = 8 << 20 };
    long *stack = &__libc_stack_end ? __libc_stack_end : NULL;
    char **arguments = stack ? (char **)stack + 1 : NULL;
    start->program = arguments && *arguments ? *arguments : "program";
    start->environment = &environ && environ ? environ : stack ? arguments + *stack + 1 : NULL;
    if (stack) {
        uint64_t end = ((uint64_t)stack | (CPU_PAGE_BYTES - 1)) + 1;
        process.agent.settings.main_stack = (struct range){end - LEAST_STACK_BYTES, end};
    }
}

static void start(void)
{
    enum { MOST_TICKS_PER_MS = 6000000 }; // too many only make a withdrawal count for longer
    process.agent.settings.ticks_per_ms = MOST_TICKS_PER_MS;
    process.errors = system_file_facts(2);
    process.cpu = cpu_find_state();
    process.own.pid = (int32_t)system_call(getpid, 0);
    process.own.is_first_of_program = true;
    long wiping = system_call(madvise, &process.own, CPU_PAGE_BYTES, MADV_WIPEONFORK);
    if (wiping < 0)
        system_say((const char *[]){"the program runs untraced: this kernel refuses "
                                    "MADV_WIPEONFORK, as gVisor does",
                                    NULL},
                   wiping);
    // A privileged program must not write where its caller says.
    process.is_stopped = wiping < 0 || (&__libc_enable_secure && __libc_enable_secure);
    loader_start();
    loader_outline_constants(&process.agent);
    int *(*errno_location)(void) = (int *(*)(void))loader_find_in_libc("__errno_location");
    if (errno_location)
        process.agent.settings.errno_offset =
            (int64_t)((uint64_t)errno_location() - cpu_own_thread_pointer());
    struct program_start start;
    read_start_up_stack(&start);
    output_start(&start);
}

void process_start(void)
{
    enum { NEW, STARTING, STARTED };
    static int state;
    if (load_acquire(&state) == STARTED) // pairs with the release below
        return;
    HOLD_SIGNALS;
    if (swap_atomic(&state, NEW, STARTING)) {
        start();
        store_release(&state, STARTED);
    }
    while (load_acquire(&state) != STARTED)
        cpu_relax();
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

static void at_exit(void *unused)
{
    (void)unused;
    output_finish();
}

// An exit handler that is registered this early runs after every destructor.
static __attribute__((constructor)) void construct(void)
{
    process_start();
    loader_narrow_constants(&process.agent);
    store_release(&process.agent.direct.is_allowed,
                  watch_hears_withdrawals()); // pairs with fetch.c
    weak_restore();
    int (*register_exit)(void (*)(void *), void *, void *) =
        (int (*)(void (*)(void *), void *, void *))loader_find_in_libc("__cxa_atexit");
    process_is_calling_out = true;
    if (register_exit)
        register_exit(at_exit, NULL, NULL);
    output_construct();
    process_is_calling_out = false;
}

// AddressSanitizer ends a program in which any library is preloaded before its own.
FROM_PROGRAM const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
