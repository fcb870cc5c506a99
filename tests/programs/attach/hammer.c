// Until its input ends, threads hammer small functions, malloc, dlopen and signals, while others
// sit in system calls that must never fail.
#include "../../cases/case.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <time.h>

static atomic_bool is_over;

// Five instructions in the first five bytes, so that threads are often stopped between them.
long hammered_short(long x);
__asm__(".text; .p2align 4; .globl hammered_short; .type hammered_short, @function\n"
        "hammered_short: .cfi_startproc\n"
        "    push %rdi; .cfi_adjust_cfa_offset 8\n"
        "    cld; nop\n"
        "    pop %rax; .cfi_adjust_cfa_offset -8\n"
        "    cld; add %rax, %rax; ret; .cfi_endproc\n"
        ".size hammered_short, . - hammered_short");

TRACED long hammered_nested(long x)
{
    return hammered_short(x) + work(x);
}

static void on_alarm(int number)
{
    for (int i = 0; i < 200; i++)
        CHECK(hammered_short(number) == 2L * number);
}

static void *call(void *unused)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    for (long i = 0; !is_over; i++)
        CHECK(hammered_nested(i) == i * 1002 + 1);
    return unused;
}

static void *allocate(void *unused)
{
    for (size_t i = 0; !is_over; i++) {
        char *volatile block = malloc(i % 5000 + 1);
        block[0] = 1;
        free(block);
    }
    return unused;
}

static void *load(void *path)
{
    while (!is_over) {
        void *library = dlopen(path, RTLD_NOW);
        CHECK(library);
        CHECK(((long (*)(long))dlsym(library, "hammered_loaded"))(6) == 42);
        CHECK(dlclose(library) == 0);
    }
    return NULL;
}

static void *do_nothing(void *unused)
{
    return work(1) == 1001 ? unused : NULL;
}

static void *block(void *unused)
{
    int queue = epoll_create1(0);
    sigset_t never;
    sigemptyset(&never);
    sigaddset(&never, SIGUSR2);
    const struct timespec moment = {.tv_nsec = 2000000};
    while (!is_over) {
        CHECK(epoll_wait(queue, &(struct epoll_event){0}, 1, 2) == 0);
        CHECK(sigtimedwait(&never, NULL, &moment) == -1 && errno == EAGAIN);
        CHECK(nanosleep(&moment, NULL) == 0);
        CHECK(poll(NULL, 0, 2) == 0);
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, do_nothing, NULL) == 0);
        CHECK(pthread_join(thread, NULL) == 0);
    }
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);

    void *(*const jobs[])(void *) = {call, call, allocate, load, block};
    pthread_t threads[sizeof jobs / sizeof *jobs];
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++)
        CHECK(pthread_create(&threads[i], NULL, jobs[i], argv[1]) == 0);
    dprintf(STDOUT_FILENO, "ready\n");
    CHECK(read(STDIN_FILENO, &(char){0}, 1) == 0);
    is_over = true;
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++)
        pthread_join(threads[i], NULL);
    puts("all right");
}
