// Calls work() where the stack matters. The first argument names the hazard. Each prints how many
// calls it has made.
//
// A handler gets into the middle of an event by way of clock_gettime(), which LTTng-UST calls.
#include "../../cases/case.h"

#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>

enum { PAGE = 4096, MIB = 1 << 20 };

static long calls;
static __thread volatile int signal_in_event, is_signalling;
static __thread sigjmp_buf escape;

int clock_gettime(clockid_t clock, struct timespec *now)
{
    int number = signal_in_event;
    signal_in_event = 0;
    if (number) {
        is_signalling = 1;
        syscall(SYS_tgkill, getpid(), gettid(), number);
        is_signalling = 0;
    }
    return (int)syscall(SYS_clock_gettime, clock, now);
}

static KEEP void call(void)
{
    __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED);
    CHECK(work(2) == 2001);
}

static KEEP void call_with_signal(int number)
{
    signal_in_event = number;
    call();
    CHECK(!signal_in_event);
}

static void handle(int number, void (*handler)(int), int flags)
{
    CHECK(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL) ==
          0);
}

static void run_thread(void *(*function)(void *), size_t stack_bytes)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    CHECK(pthread_create(&thread, &attributes, function, NULL) == 0);
    pthread_join(thread, NULL);
}

static size_t room_bytes;

// Runs a function with `room_bytes` between its frame and `floor`.
static KEEP void run_above(const char *floor, void (*function)(void))
{
    char *ballast = alloca((size_t)((char *)__builtin_frame_address(0) - floor) - room_bytes);
    __asm__ volatile("" : : "r"(ballast) : "memory");
    function();
    __asm__ volatile("" : : "r"(ballast) : "memory");
}

static char *own_floor(void)
{
    pthread_attr_t attributes;
    void *floor;
    size_t size;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    CHECK(pthread_attr_getstack(&attributes, &floor, &size) == 0);
    return floor;
}

static void *call_at_brink(void *unused)
{
    for (int i = 0; i < 3; i++)
        run_above(own_floor(), call);
    return unused;
}

static char *alternate_floor;

static void call_at_alternate_brink(int number)
{
    run_above(alternate_floor, call);
}

static void brink(void)
{
    run_thread(call_at_brink, MIB);
    char *guard = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(guard, PAGE, PROT_NONE) == 0);
    alternate_floor = guard + PAGE;
    CHECK(sigaltstack(&(stack_t){.ss_sp = alternate_floor, .ss_size = MIB - PAGE}, NULL) == 0);
    handle(SIGUSR1, call_at_alternate_brink, SA_ONSTACK);
    raise(SIGUSR1);
}

static void fork_and_call(void)
{
    pid_t child = fork();
    if (!child) {
        call();
        _exit(0);
    }
    expect_success_of(child);
    calls++;
}

static void *fork_at_brink(void *unused)
{
    run_above(own_floor(), fork_and_call);
    return unused;
}

static void use_much_stack(int number)
{
    CHECK(is_signalling); // the signal did not have to wait
    volatile char ballast[40 * MIB];
    for (size_t i = sizeof ballast; i; i -= PAGE)
        ballast[i - 1] = 1;
    call();
}

static void *call_with_deep_handler(void *unused)
{
    handle(SIGUSR1, use_much_stack, 0);
    call();
    call_with_signal(SIGUSR1);
    return unused;
}

static void overwrite_stack(int number)
{
    volatile char ballast[PAGE];
    for (size_t i = 0; i < sizeof ballast; i++)
        ballast[i] = 0;
    call();
}

static void call_with_second_signal(int number)
{
    volatile long canary = 42;
    call_with_signal(SIGUSR2);
    CHECK(canary == 42);
}

static KEEP void nest_on_alternate_stack(void)
{
    char stack[64 * 1024];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    handle(SIGUSR1, call_with_second_signal, SA_ONSTACK);
    handle(SIGUSR2, overwrite_stack, SA_ONSTACK);
    raise(SIGUSR1);
    call_with_signal(SIGUSR2);
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
}

static void *outermost;

static void find_outermost(int number)
{
    CHECK(is_signalling || !number);
    void *frames[64];
    void *last = frames[backtrace(frames, 64) - 1];
    CHECK(!outermost || last == outermost);
    outermost = last;
}

static void leave_event(int number)
{
    is_signalling = 0;
    siglongjmp(escape, 1);
}

static void *abandon_events(void *unused)
{
    call();
    for (volatile int i = 0; i < 5; i++)
        if (!sigsetjmp(escape, 1))
            call_with_signal(SIGUSR1);
    return unused;
}

static void *call_twice(void *unused)
{
    call();
    call();
    return unused;
}

static int count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (int c; (c = getc(maps)) != EOF;)
        count += c == '\n';
    fclose(maps);
    return count;
}

// On one processor, since each has stacks of its own.
static void churn(void *(*function)(void *))
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    handle(SIGUSR1, leave_event, 0);
    run_thread(function, MIB);
    int before = count_mappings();
    for (int i = 0; i < 100; i++)
        run_thread(function, MIB);
    CHECK(count_mappings() - before < 20);
}

// The other threads make events while this one is in the middle of its own.
static void yield_with_canary(int number)
{
    volatile pid_t canary = gettid();
    sched_yield();
    CHECK(canary == gettid());
}

static void *call_and_yield(void *unused)
{
    for (int i = 0; i < 2000; i++)
        call_with_signal(i % 100 ? 0 : SIGUSR1);
    return unused;
}

static void crowd(void)
{
    pthread_t threads[16];
    handle(SIGUSR1, yield_with_canary, 0);
    for (int i = 0; i < 16; i++)
        CHECK(pthread_create(&threads[i], NULL, call_and_yield, NULL) == 0);
    for (int i = 0; i < 16; i++)
        pthread_join(threads[i], NULL);
}

static char *mutator_floor;
static volatile int stops, is_collected;

static void expect_own_stack(int number)
{
    CHECK((size_t)((char *)__builtin_frame_address(0) - mutator_floor) < MIB);
    stops++;
}

static void *stop_often(void *mutator)
{
    for (int i = 1; i <= 20; i++) {
        CHECK(pthread_kill(*(pthread_t *)mutator, SIGUSR1) == 0);
        while (stops < i)
            sched_yield();
    }
    is_collected = 1;
    return NULL;
}

static void *call_as_collector_stops_it(void *unused)
{
    mutator_floor = own_floor();
    handle(SIGUSR1, expect_own_stack, 0);
    call();
    pthread_t self = pthread_self(), collector;
    CHECK(pthread_create(&collector, NULL, stop_often, &self) == 0);
    while (!is_collected)
        call();
    pthread_join(collector, NULL);
    return unused;
}

int main(int count, char **words)
{
    room_bytes = count > 2 ? strtoul(words[2], NULL, 10) : 0;
    call();
    if (!strcmp(words[1], "brink")) {
        brink();
    } else if (!strcmp(words[1], "fork")) {
        run_thread(fork_at_brink, MIB);
    } else if (!strcmp(words[1], "deep")) {
        run_thread(call_with_deep_handler, 48UL * MIB);
    } else if (!strcmp(words[1], "nested")) {
        nest_on_alternate_stack();
    } else if (!strcmp(words[1], "unwind")) {
        find_outermost(0);
        handle(SIGUSR1, find_outermost, 0);
        call_with_signal(SIGUSR1);
    } else if (!strcmp(words[1], "churn")) {
        churn(call_twice);
    } else if (!strcmp(words[1], "crowd")) {
        crowd();
    } else if (!strcmp(words[1], "abandon")) {
        churn(abandon_events);
    } else if (!strcmp(words[1], "collector")) {
        run_thread(call_as_collector_stops_it, MIB);
    }
    printf("%ld\n", calls);
}
