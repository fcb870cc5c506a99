// The ways in which a program can take a page away from itself. Where the kernel or the processor
// lacks one, mprotect() stands in.
#pragma once

#include "case.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { PAGE = 4096, GUARD_INSTALL = 102, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

static inline char *page_within(const char *room)
{
    return (char *)((unsigned long)(room + PAGE) & -(unsigned long)PAGE);
}

static inline int replace_by_segment(char *page)
{
    // The segment starts a page earlier, so only its size tells that it reaches this one.
    int id = shmget(IPC_PRIVATE, 2 * PAGE, 0600);
    int is_done = id >= 0 && shmat(id, page - PAGE, SHM_REMAP) == page - PAGE;
    shmctl(id, IPC_RMID, NULL);
    return is_done && !syscall(SYS_shmdt, page - PAGE);
}

static inline int try_to_withdraw(const char *way, char *page)
{
    char *spare = mmap(NULL, PAGE, PROT_NONE, ANONYMOUS, -1, 0);
    const int moving = MREMAP_MAYMOVE | MREMAP_FIXED;
    if (!strcmp(way, "munmap"))
        return !munmap(page, 1);
    if (!strcmp(way, "syscall"))
        return !syscall(SYS_munmap, page, PAGE);
    if (!strcmp(way, "mmap"))
        return mmap(page, PAGE, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0) == page;
    if (!strcmp(way, "empty_file"))
        return mmap(page, PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, memfd_create("", 0), 0) == page;
    if (!strcmp(way, "mremap_from"))
        return mremap(page, PAGE, PAGE, moving, spare) == spare;
    if (!strcmp(way, "mremap_onto"))
        return mremap(spare, PAGE, PAGE, moving, page) == page;
    if (!strcmp(way, "shmat"))
        return replace_by_segment(page);
    if (!strcmp(way, "pkey_mprotect"))
        return !syscall(SYS_pkey_mprotect, page, PAGE, PROT_NONE, -1);
    if (!strcmp(way, "execute_only"))
        return !mprotect(page, PAGE, PROT_EXEC);
    if (!strcmp(way, "guard"))
        return !madvise(page, PAGE, GUARD_INSTALL);
    if (!strcmp(way, "process_madvise"))
        return syscall(SYS_process_madvise, syscall(SYS_pidfd_open, getpid(), 0),
                       (struct iovec[]){{spare, PAGE}, {page, PAGE}}, 2, GUARD_INSTALL,
                       0) == 2 * PAGE;
    CHECK(!strcmp(way, "dontfork") && !madvise(page, PAGE, MADV_DONTFORK));
    pid_t child = fork();
    if (child) {
        expect_success_of(child);
        _exit(0);
    }
    return 1;
}

static inline void withdraw(const char *way, char *page)
{
    CHECK(try_to_withdraw(way, page) || !mprotect(page, PAGE, PROT_NONE));
}

// For a page of a stack.
static inline void give_back(char *page)
{
    CHECK(mmap(page, PAGE, PROT_READ | PROT_WRITE, ANONYMOUS | MAP_FIXED, -1, 0) == page);
}

TRACED int note(const char *text)
{
    __asm__ volatile("" : : "r"(text) : "memory");
    return 1;
}
