#include "shim/runtime/interposers.h"

#include "agent/records.h"
#include "agent/withdrawal.h"
#include "shim/runtime/binding.h"
#include "shim/runtime/loader.h"
#include "shim/runtime/output.h"
#include "shim/runtime/unfinished.h"

#include <linux/mman.h>
#include <linux/prctl.h>

static uint64_t targets[HOOK_COUNT];

static const uint16_t memory_calls[HOOK_COUNT] = {
    [HOOK_MMAP] = SYS_mmap,         [HOOK_MUNMAP] = SYS_munmap,
    [HOOK_MREMAP] = SYS_mremap,     [HOOK_REMAP_FILE_PAGES] = SYS_remap_file_pages,
    [HOOK_MPROTECT] = SYS_mprotect, [HOOK_PKEY_MPROTECT] = SYS_pkey_mprotect,
    [HOOK_MADVISE] = SYS_madvise,   [HOOK_PROCESS_MADVISE] = SYS_process_madvise,
    [HOOK_SHMAT] = SYS_shmat,       [HOOK_SHMDT] = SYS_shmdt,
};

static bool is_about_memory(enum shim_hook hook)
{
    return hook >= HOOK_FIRST_MEMORY && hook < HOOK_FIRST_CXX;
}

bool watch_hears_withdrawals(void)
{
    loader_each_fixed_from (object, loader.shim)
        if (loader_find_symbol(object, "__libc_start_main", NULL))
            return true;
    return false;
}

bool watch_lacks_function(void)
{
    for (size_t i = 0; i < graft_shim_plan.function_count; i++) {
        struct shim_function *function = &graft_shim_functions[i];
        if (is_about_memory(function->hook) && !binding_find_fixed(function).target)
            return true;
    }
    return false;
}

static int close_library(void *handle)
{
    binding_suspend();
    int result = ((int (*)(void *))targets[HOOK_DLCLOSE])(handle);
    binding_resume();
    return result;
}

static struct shim_function *function_named(const char *name)
{
    for (size_t i = 0; name && i < graft_shim_plan.function_count; i++) {
        struct shim_function *function = &graft_shim_functions[i];
        if ((function->on_entry || is_about_memory(function->hook)) && !function->is_old_version &&
            text_equals(function->symbol, name))
            return function;
    }
    return NULL;
}

static uint64_t call_dlsym(void *handle, const char *name)
{
    // As a tail call, it would search from the program's place in the list and not from the shim's.
    volatile uint64_t result =
        ((uint64_t(*)(void *, const char *))targets[HOOK_DLSYM])(handle, name);
    return result;
}

// A search from a handle passes the shim by.
static uint64_t look_up_in_library(void *handle, const char *name)
{
    uint64_t result = call_dlsym(handle, name);
    struct shim_function *function = function_named(name);
    struct binding binding = result ? binding_find(function, 0) : (struct binding){0};
    bool is_wanted = binding.is_traced || (result && is_about_memory(function->hook));
    return is_wanted && binding.target == result && binding_count(function) == 1
               ? binding_entry_point(function)
               : result;
}

// A program that asks whether a function exists must not find the shim's stand-in for nothing.
static uint64_t look_up_in_vain(void *handle, const char *name)
{
    (void)handle;
    return call_dlsym(RTLD_NEXT, name);
}

static uint64_t before_dlsym(void *handle, const char *name, uint64_t target)
{
    struct shim_function *function = process_is_calling_out ? NULL : function_named(name);
    if (function && handle != RTLD_DEFAULT && handle != RTLD_NEXT)
        return (uint64_t)look_up_in_library;
    bool is_missing = function && !binding_find_fixed(function).target && !binding_count(function);
    return is_missing ? (uint64_t)look_up_in_vain : target;
}

static bool allows(const struct sock_fprog *filter, uint16_t number)
{
    struct call_row row = {.number = number, .known_argument = -1};
    if (number == SYS_mmap)
        row = (struct call_row){.number = number, .known_argument = 2, PROT_READ | PROT_WRITE};
    return calls_filter_allows(filter->filter, filter->len, &row, CPU_AUDIT_ARCH);
}

static uint32_t denied_by(const struct sock_fprog *filter)
{
    static const uint16_t for_files[] = {
        SYS_openat,          SYS_close,          SYS_read,
        SYS_pread64,         SYS_pwritev,        SYS_writev,
        SYS_ftruncate,       SYS_newfstatat,     SYS_flock,
        SYS_mkdirat,         SYS_unlinkat,       SYS_fstatfs,
        SYS_getdents64,      SYS_mmap,           SYS_munmap,
        SYS_getpid,          SYS_gettid,         SYS_tgkill,
        SYS_rt_sigtimedwait, SYS_rt_sigprocmask, SYS_nanosleep,
    };
    uint32_t denied =
        CALL_TUNE_FILES | calls_denied_by(filter->filter, filter->len, CPU_AUDIT_ARCH);
    for (size_t i = 0; i < sizeof for_files / sizeof *for_files; i++)
        denied |= allows(filter, for_files[i]) ? 0 : CALL_USE_FILES;
    return denied | (allows(filter, SYS_rt_sigprocmask) ? 0 : CALL_HOLD_SIGNALS);
}

static void forbid(uint32_t denied)
{
    if ((denied & CALL_USE_FILES) && process_may(CALL_USE_FILES))
        output_stock_up();
    if ((denied & CALL_MAP_DATA) && process_may(CALL_MAP_DATA) && process.agent.records)
        records_stock_up((struct records *)process.agent.records);
    if (denied & CALL_READ_MEMORY)
        store_relaxed(&process.avoids_memory_call, true);
    // With files there is another way to read memory.
    if (!((denied | process.agent.settings.denied_calls) & CALL_USE_FILES))
        denied &= ~(uint32_t)CALL_READ_MEMORY;
    __atomic_fetch_or(&process.agent.settings.denied_calls, denied, __ATOMIC_SEQ_CST);
}

// The counter is gone, and with it the clock.
static void stop(void)
{
    if (process_may(CALL_USE_FILES))
        output_stock_up();
    if (!load_relaxed(&process.is_stopped))
        withdrawal_of_everything(&process.agent);
    store_relaxed(&process.is_stopped, true);
    store_relaxed(&process.own.generation, 0);
}

// The filter is read directly: a kernel copy may be what an earlier filter kills for.
static void before_seccomp(bool is_strict, const struct sock_fprog *filter)
{
    if (is_strict) {
        stop();
        forbid(UINT32_MAX);
    } else if (filter && filter->filter && filter->len <= BPF_MAXINSNS) {
        forbid(denied_by(filter));
    }
}

static void before_prctl(int option, uint64_t first, uint64_t second)
{
    if (option == PR_SET_SECCOMP && (first == SECCOMP_MODE_STRICT || first == SECCOMP_MODE_FILTER))
        before_seccomp(first == SECCOMP_MODE_STRICT, (const struct sock_fprog *)second);
    else if (option == PR_SET_TSC && first == PR_TSC_SIGSEGV)
        stop();
}

static void before_syscall(long number, uint64_t first, uint64_t second, uint64_t third)
{
    if (number == SYS_prctl)
        before_prctl((int)first, second, third);
    // libseccomp probes for support with arguments that the kernel refuses.
    else if (number == SYS_seccomp && (uint32_t)first == SECCOMP_SET_MODE_STRICT &&
             !(uint32_t)second && !third)
        before_seccomp(true, NULL);
    else if (number == SYS_seccomp && (uint32_t)first == SECCOMP_SET_MODE_FILTER)
        before_seccomp(false, (const struct sock_fprog *)third);
}

// A system call's last arguments are where a function has them.
// Its arguments are those of `hit` from `first` on.
static void before_memory_call(long number, const struct hit *hit, unsigned first)
{
    if (load_relaxed(&process.is_stopped)) // a withdrawal reads the counter
        return;
    // To learn what these two cover takes system calls, which an inherited filter may forbid.
    if (number == SYS_shmat || number == SYS_process_madvise)
        process_find_filter_once();
    uint64_t arguments[WITHDRAWAL_ARGUMENTS];
    for (unsigned i = 0; i < WITHDRAWAL_ARGUMENTS; i++)
        arguments[i] = cpu_function_argument(hit, first + i);
    withdrawal_before_call(&process.agent, number, arguments);
}

// Counted first, so that a signal handler never finds a guard taken and not counted.
static int acquire_guard(void *guard)
{
    unfinished_count_static(1);
    int must_initialise = ((int (*)(void *))targets[HOOK_GUARD_ACQUIRE])(guard);
    if (!must_initialise)
        unfinished_count_static(-1);
    return must_initialise;
}

static void release_guard(void *guard)
{
    ((void (*)(void *))targets[HOOK_GUARD_RELEASE])(guard);
    unfinished_count_static(-1);
}

static void abort_guard(void *guard)
{
    ((void (*)(void *))targets[HOOK_GUARD_ABORT])(guard);
    unfinished_count_static(-1);
}

// A formatter's own statics and exceptions end before it does.
static uint64_t before_cxx_runtime(enum shim_hook hook, const struct hit *hit, uint64_t target)
{
    if (process_is_calling_out)
        return target;
    if (hook == HOOK_GUARD_ACQUIRE)
        return (uint64_t)acquire_guard;
    if (hook == HOOK_GUARD_RELEASE)
        return (uint64_t)release_guard;
    if (hook == HOOK_GUARD_ABORT)
        return (uint64_t)abort_guard;
    unfinished_close_below(hit->frame);
    return target;
}

uint64_t watch_call(enum shim_hook hook, const struct hit *hit, uint64_t target)
{
    uint64_t first = cpu_function_argument(hit, 0), second = cpu_function_argument(hit, 1);
    uint64_t third = cpu_function_argument(hit, 2);
    if (load_relaxed(&targets[hook]) != target)
        store_relaxed(&targets[hook], target);
    if (hook >= HOOK_FIRST_CXX)
        return before_cxx_runtime(hook, hit, target);
    if (hook == HOOK_DLCLOSE)
        return (uint64_t)close_library;
    if (hook == HOOK_DLSYM)
        return before_dlsym((void *)first, (const char *)second, target);
    if (hook == HOOK_PRCTL) {
        before_prctl((int)first, second, third);
    } else if (hook == HOOK_SYSCALL) {
        before_syscall((int)first, second, third, cpu_function_argument(hit, 3));
        before_memory_call((int)first, hit, 1);
    } else {
        before_memory_call(memory_calls[hook], hit, 0);
    }
    return target;
}
