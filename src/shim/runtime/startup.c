#include "shim/runtime/startup.h"

#include "shim/runtime/loader.h"
#include "shim/runtime/output.h"

#include <linux/mman.h>

extern char **environ FROM_PROGRAM;
extern long *__libc_stack_end FROM_PROGRAM;
extern int __libc_enable_secure FROM_PROGRAM;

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
        process_say((const char *[]){"the program runs untraced: this kernel refuses "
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

void startup_run(void)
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
