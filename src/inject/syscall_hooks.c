#include "inject/syscall_hooks.h"

#include "arch/analysis.h"
#include "arch/host.h"
#include "arch/stubs.h"

#include <string.h>
#include <sys/syscall.h>

enum { MOST_HOOKED_SYSCALLS = 32 };

// These take memory away, set up something that can, or end the guard of a read.
static const long withdrawing[] = {
    SYS_mmap,        SYS_munmap, SYS_madvise,          SYS_mprotect,
    SYS_mremap,      SYS_brk,    SYS_pkey_mprotect,    SYS_process_madvise,
    SYS_shmat,       SYS_shmdt,  SYS_remap_file_pages, SYS_io_uring_setup,
    SYS_userfaultfd, SYS_rseq};

// The filter tries them in order, so the frequent ones come first.
static size_t list_numbers(bool feeds_lttng, long numbers[static MOST_HOOKED_SYSCALLS])
{
    const long others[] = {SYS_execve,   SYS_execveat,   SYS_clone,
                           SYS_clone3,   SYS_seccomp,    SYS_prctl,
                           SYS_mlockall, SYS_exit_group, host_vfork_syscall()};
    memcpy(numbers, withdrawing, sizeof withdrawing);
    memcpy(numbers + COUNT_OF(withdrawing), others, sizeof others);
    size_t count = COUNT_OF(withdrawing) + COUNT_OF(others) - (host_vfork_syscall() < 0);
    const long for_lttng[] = {SYS_sigaltstack, SYS_tkill,       SYS_tgkill, SYS_rt_tgsigqueueinfo,
                              SYS_close,       SYS_close_range, SYS_dup3,   host_dup2_syscall()};
    for (size_t i = 0; feeds_lttng && i < COUNT_OF(for_lttng) && for_lttng[i] >= 0; i++)
        numbers[count++] = for_lttng[i];
    return count;
}

bool syscall_hooks_cover(struct image *image, bool is_main)
{
    return is_main || image_facts(image)->is_go || image_find_symbol(image, "execve") ||
           image_find_symbol(image, "syscall");
}

bool syscall_hooks_is_withdrawing(long number)
{
    for (size_t i = 0; i < COUNT_OF(withdrawing); i++)
        if (withdrawing[i] == number)
            return true;
    return false;
}

bool syscall_hooks_may_withdraw(struct image *image)
{
    scoped_vec struct addresses found = {0};
    analysis_find_syscalls(image, withdrawing, COUNT_OF(withdrawing), &found);
    return found.count;
}

void syscall_hooks_find(struct image *image, bool is_main, bool feeds_lttng,
                        struct addresses *found)
{
    if (!syscall_hooks_cover(image, is_main))
        return;
    long numbers[MOST_HOOKED_SYSCALLS];
    analysis_find_syscalls(image, numbers, list_numbers(feeds_lttng, numbers), found);
}

const struct expr *syscall_hooks_filter(struct arena *arena, bool feeds_lttng)
{
    const struct expr *filter = NULL;
    long numbers[MOST_HOOKED_SYSCALLS];
    for (size_t i = list_numbers(feeds_lttng, numbers); i--;) {
        const struct expr *test = expr_binary(arena, EXPR_EQUAL, stubs_syscall_number(arena),
                                              expr_constant(arena, (uint64_t)numbers[i]));
        filter = filter ? expr_binary(arena, EXPR_EITHER, test, filter) : test;
    }
    return filter;
}
