// Does something that bears on graft's cache of pages, and checks whether a string is cached after
// it.
//
// usage: hazards early|late HAZARD [cached]
#include "cached.h"

#include "../../cases/seccomp.h"

#include <dlfcn.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>

// Enough for graft to be asked for grants several times.
enum { CALLS_IN_VAIN = 6000 };

static const char *hazard;

static int is(const char *name)
{
    return strcmp(hazard, name) == 0;
}

static void forbid(struct sock_filter denial[static 2])
{
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), denial[0], denial[1],
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}));
}

// graft remembers a withdrawal for each stack pointer, and this makes more than it has room for.
static KEEP void unmap_at_depths(char *pages, long count)
{
    if (count)
        unmap_at_depths(pages + PAGE, count - 1);
    CHECK(!munmap(pages, PAGE));
}

// A read from the cache would disarm it.
static void check_own_sequence(const char *page)
{
    static const uint32_t signed_handler[2] = {RSEQ_SIG};
    static struct rseq_cs empty;
    volatile struct rseq *area =
        (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
    empty.abort_ip = (uintptr_t)&signed_handler[1];
    int quiet = 0;
    for (int calls = 0; calls < 100; calls++) {
        area->rseq_cs = (uintptr_t)&empty;
        quiet += is_cached(page); // the kernel itself disarms it now and then
    }
    area->rseq_cs = 0;
    CHECK(quiet < 50);
}

static void *library;

// Returns the memory to look at from now on.
static char *meet_hazard(char *page)
{
    const int read_write = PROT_READ | PROT_WRITE;
    if (is("generated_code"))
        CHECK(!mprotect(map_pages(1), PAGE, PROT_READ | PROT_EXEC));
    if (is("key")) { // graft heeds the attempt, so the processor need not have keys
        int key = pkey_alloc(0, 0);
        pkey_mprotect(map_pages(1), PAGE, read_write, key > 0 ? key : 1);
    }
    if (is("io_uring"))
        CHECK(syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0}) >= 0);
    if (is("userfaultfd"))
        CHECK(syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY) >= 0);
    if (is("barrier_forbidden"))
        forbid((struct sock_filter[]){DENY(membarrier)});
    if (is("other_call_forbidden"))
        forbid((struct sock_filter[]){DENY(socket)});
    if (is("discarded"))
        CHECK(!madvise(page, PAGE, MADV_DONTNEED));
    if (is("mapped_again"))
        give_back(page), give_back(map_pages(1)); // the second shows that the first is over
    if (is("many_withdrawals")) {
        char *pages = map_pages(2002);
        unmap_at_depths(pages, 2000);
        return pages + 2001L * PAGE;
    }
    if (is("own_sequence"))
        check_own_sequence(page);
    if (strstr(hazard, "library"))
        CHECK((library = dlopen(is("raw_library") ? "./raw.so" : "./plain.so", RTLD_NOW)));
    if (is("library_data"))
        return page_within((char *)dlsym(library, "room") + PAGE);
    if (is("shared"))
        return mmap(NULL, PAGE, read_write, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (is("file")) {
        int fd = memfd_create("file", 0);
        CHECK(!ftruncate(fd, PAGE));
        return mmap(NULL, PAGE, read_write, MAP_PRIVATE, fd, 0);
    }
    return page;
}

int main(int argc, char **argv)
{
    hazard = argv[2];
    int is_early = strcmp(argv[1], "early") == 0;
    watch_syscalls();
    char *page = strcpy(map_pages(1), "text");
    if (is_early)
        page = meet_hazard(page);
    await_start();
    if (!is_early) {
        await_cached(page);
        page = meet_hazard(page);
    }
    strcpy(page, "text");
    if (argc > 3)
        await_cached(page);
    else
        CHECK(!gets_cached(page, CALLS_IN_VAIN));
    checked(page);
    if (is("raw_library"))
        ((void (*)(void *))dlsym(library, "unmap"))(page);
    else if (is("library_data"))
        CHECK(!dlclose(library));
    else
        CHECK(!munmap(page, PAGE));
    checked(page);
}
