// Takes away pages that graft has cached, just as a probe reads them.
//
// usage: races threads WAY... | races steps | races barrier | races churn
#include "cached.h"

#include "../../cases/single_step.h"

#include <pthread.h>
#include <sched.h>

enum { ROUNDS = 60, STEPS = 500, SPINS = 20000, TEXT_BYTES = 4000 };

static const char *way;
static char *volatile target;
static _Atomic int begun, ended, is_ready;
static int rounds;

static void await_round(const _Atomic int *counter, int round)
{
    for (int spins = 0; *counter < round; spins++)
        if (spins > SPINS)
            usleep(20);
}

static void *take_pages(void *unused)
{
    for (int round = 1; round <= rounds; round++) {
        await_round(&begun, 2 * round - 1);
        is_ready = round;
        await_round(&begun, 2 * round);
        if (strcmp(way, "brk") == 0)
            CHECK(!brk(target));
        else if (strcmp(way, "mprotect") == 0)
            CHECK(!mprotect(target, PAGE, PROT_NONE));
        else
            withdraw(way, target);
        ended = round;
    }
    return unused;
}

// A copy into graft's buffers then meets a page fault, which makes it last long enough to race
// with. They are shared memory, and keep their contents.
static void unmap_buffers(void)
{
    static unsigned long start, end;
    FILE *maps = start ? NULL : fopen("/proc/self/maps", "r");
    for (char line[512], *rest; maps && !start && fgets(line, sizeof line, maps);) {
        if (strstr(line, "memfd:graft")) {
            start = strtoul(line, &rest, 16) + (3 << 20);
            end = strtoul(rest + 1, NULL, 16);
        }
    }
    if (maps)
        fclose(maps);
    CHECK(!madvise((void *)start, end - start, MADV_DONTNEED));
}

// These turn the cache off for good.
static int is_last_of_its_kind(void)
{
    return strstr("shmat execute_only process_madvise", way) != NULL;
}

static void race_threads(void)
{
    watch_syscalls();
    rounds = is_last_of_its_kind() ? 1 : ROUNDS;
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, take_pages, NULL));
    unmap_buffers();
    long count = 2 * rounds + 2;
    char *pages =
        strcmp(way, "brk") == 0 ? page_within(sbrk((count + 1) * PAGE)) : map_pages(count);
    for (int round = 1; round <= rounds; round++) {
        target = pages + (count - 2L * round) * PAGE;
        await_cached(strcpy(target, "text"));
        memset(target, 'x', TEXT_BYTES);
        unmap_buffers();
        begun++;
        await_round(&is_ready, round);
        begun++;
        for (volatile int delay = round % 20 * 100; delay; delay--)
            continue;
        for (int calls = 0; calls < 4; calls++)
            note(target);
        await_round(&ended, round);
        if (round == rounds)
            checked(target);
    }
    CHECK(!pthread_join(thread, NULL));
}

static void unmap_target(void)
{
    CHECK(!munmap(target, PAGE));
}

// A signal handler unmaps the page at each instruction of the probe in turn.
static void race_steps(void)
{
    char *pages = map_pages(STEPS);
    for (long step = 0; step < STEPS; step++) {
        target = pages + step * PAGE;
        await_cached(strcpy(target, "a text of several words"));
        interrupt_after((int)step + 1, unmap_target);
        note(target);
        await_interrupt();
    }
    checked(target);
}

// A race shows a missing barrier only while both threads have a processor.
static void check_barrier(void)
{
    char *pages = map_pages(2);
    await_cached(pages);
    CHECK(!MAKES_NO_SYSCALL(munmap(pages + PAGE, PAGE)) && first_syscall == SYS_munmap);
    CHECK(!MAKES_NO_SYSCALL(munmap(pages, PAGE)) && first_syscall == SYS_membarrier);
    checked(pages);
}

static void *read_on(void *unused)
{
    for (long calls = 1;; calls++) {
        note(target);
        if (calls % 256 == 0)
            usleep(100);
    }
    return unused;
}

static void *churn(void *unused)
{
    enum { COUNT = 128 };
    for (;;) {
        char *pages = map_pages(COUNT);
        for (long i = 0; i < COUNT; i++) {
            target = strcpy(pages + i * PAGE, "text");
            usleep(100);
            unmap_target();
        }
        CHECK(write(STDOUT_FILENO, "round\n", 6) == 6);
    }
    return unused;
}

int main(int argc, char **argv)
{
    watch_syscalls();
    pthread_t thread;
    if (strcmp(argv[1], "churn") == 0)
        CHECK(!pthread_create(&thread, NULL, read_on, NULL) &&
              !pthread_create(&thread, NULL, churn, NULL));
    await_start();
    if (strcmp(argv[1], "steps") == 0)
        race_steps();
    if (strcmp(argv[1], "barrier") == 0)
        check_barrier();
    for (int i = 2; i < argc; i++) {
        way = argv[i];
        pid_t child = fork();
        if (!child) {
            race_threads();
            _exit(0);
        }
        expect_success_of(child);
    }
}
