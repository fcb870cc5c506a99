// Reaches leaf() by many ways whose frames lie at the same addresses. Its argument spells the way,
// innermost first, so each backtrace can be checked by itself.
//
// usage: ways plain|threads|signals|coroutine|hang
#include "../../cases/case.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <ucontext.h>

enum { DEPTH = 6, ROUNDS = 1500, THREADS = 3, STACK_BYTES = 1 << 16 };

TRACED long leaf(const char *way, long is_stuck)
{
    while (is_stuck)
        pause();
    return way[0] == 'a' ? -1 : 0;
}

typedef long step(const char *way, long left);
static step *choose(char letter);

static volatile long hangs;

static inline __attribute__((always_inline)) long go_on(const char *way, long left)
{
    return left ? choose(way[left - 1])(way, left - 1) : leaf(way, hangs);
}

// These two differ only in their addresses.
TRACED long by_a(const char *way, long left)
{
    return go_on(way, left) + hangs;
}

TRACED long by_b(const char *way, long left)
{
    return go_on(way, left) - hangs;
}

// Found by its frame pointer.
TRACED long by_c(const char *way, long left)
{
    volatile char sized[16 * (1 + way[0] % 2)];
    sized[0] = 0;
    return go_on(way, left) + sized[0];
}

// Found by a register that only a walk with all of them follows.
TRACED long after_d(const char *way, long left)
{
    return go_on(way, left) + hangs;
}
long by_d(const char *way, long left);
__asm__(".text\n.globl by_d\n.type by_d, @function\nby_d:\n.cfi_startproc\n"
        "push %rbx\n.cfi_def_cfa_offset 16\n.cfi_offset %rbx, -16\n"
        "mov %rsp, %rbx\n.cfi_def_cfa_register %rbx\n"
        "and $-64, %rsp\ncall after_d\nmov %rbx, %rsp\n"
        "pop %rbx\n.cfi_def_cfa %rsp, 8\nret\n.cfi_endproc\n.size by_d, . - by_d");

static step *choose(char letter)
{
    static step *const volatile steps[] = {by_a, by_b, by_c, by_d};
    return steps[letter - 'a'];
}

// Each way is like the last, or differs in one step.
TRACED void *wander(void *seed)
{
    char *way = strdup("aaaaaa");
    unsigned state = (unsigned)(long)seed;
    for (int round = 0; round < ROUNDS; round++) {
        if (rand_r(&state) % 2)
            way[rand_r(&state) % DEPTH] = "aaaaaabbbbbbcccd"[rand_r(&state) % 16];
        go_on(way, DEPTH);
    }
    free(way);
    return NULL;
}

TRACED void on_signal(int number)
{
    volatile long result = leaf("", 0);
    (void)(result + number);
}

static void on_coroutine(void)
{
    CHECK(!wander(NULL));
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    if (strcmp(argv[1], "threads") == 0) {
        pthread_t threads[THREADS];
        for (long i = 0; i < THREADS; i++)
            CHECK(pthread_create(&threads[i], NULL, wander, (void *)i) == 0);
        for (long i = 0; i < THREADS; i++)
            CHECK(pthread_join(threads[i], NULL) == 0);
    } else if (strcmp(argv[1], "coroutine") == 0) {
        static ucontext_t outside, inside;
        CHECK(getcontext(&inside) == 0);
        inside.uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
        inside.uc_link = &outside;
        makecontext(&inside, on_coroutine, 0);
        CHECK(swapcontext(&outside, &inside) == 0);
    } else if (strcmp(argv[1], "hang") == 0) {
        for (volatile int round = 0;; hangs = ++round == ROUNDS)
            go_on("abcab", 5);
    } else if (strcmp(argv[1], "signals") == 0) {
        signal(SIGALRM, on_signal);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
        wander(NULL);
        signal(SIGALRM, SIG_IGN);
    } else {
        wander(NULL);
        pid_t child = fork();
        wander((void *)(long)!child);
        if (child)
            expect_success_of(child);
    }
}
