// Plays the scenes that its arguments name or, with none, the letters of its input. leaf() gets a
// positive number where it is inside scoped(), and else a negative one.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

enum { STACK_BYTES = 1 << 16, PAGE_BYTES = 4096 };

static volatile long sink;

KEPT long leaf(long n)
{
    return n + sink;
}

KEPT long other(long n)
{
    return n - sink;
}

KEPT long scoped(long id, void (*action)(void))
{
    action();
    return id + sink;
}

static void call_inside(void)
{
    sink = leaf(1) + other(1) - 2;
}

static void plain(void)
{
    leaf(-1);
    other(-1);
    scoped(1, call_inside);
    scoped(2, call_inside);
    leaf(-2);
}

static void span(void)
{
    STAP_PROBE(scenes, start);
    STAP_PROBE(scenes, done);
}

static void spans(void)
{
    span();
    scoped(1, span);
    span();
}

static int compare(const void *one, const void *two)
{
    return (int)leaf(1) + (one == two);
}

// The C library's function is not traced, so the thunk sees this return.
KEPT void sorts(long *pair)
{
    qsort(pair, 2, sizeof *pair, compare);
}

static void diverted(void)
{
    sorts((long[]){1, 2});
    leaf(-1);
}

static void end_thread(void)
{
    leaf(1);
    syscall(SYS_exit, 0); // with no unwinding
}

// The frame covers the slot of the call that the thread before was in, and does not write it.
static void *start_thread(void *exits)
{
    if (exits)
        return (void *)(scoped(1, end_thread) + 1);
    volatile char *hole = __builtin_alloca(PAGE_BYTES);
    hole[0] = 0;
    leaf(-1);
    scoped(2, call_inside);
    return (void *)(leaf(-2) + hole[0]);
}

static void reused_stack(void)
{
    for (long exits = 1; exits >= 0; exits--) {
        pthread_t thread;
        pthread_create(&thread, NULL, start_thread, (void *)exits);
        pthread_join(thread, NULL);
    }
}

static void borrow_memory(void)
{
    if (!vfork())
        _exit(leaf(1) != 1);
    wait(NULL);
    leaf(2);
}

static void vforks(void)
{
    scoped(1, borrow_memory);
    if (!vfork())
        _exit(leaf(-1) + scoped(2, call_inside) != 1);
    wait(NULL);
    leaf(-2);
}

static ucontext_t scheduler, coroutine;

static void *start_coroutine(void (*body)(void))
{
    void *stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, body, 0);
    return stack;
}

static void resume(void)
{
    swapcontext(&scheduler, &coroutine);
}

static void yield_between_calls(void)
{
    leaf(1);
    swapcontext(&coroutine, &scheduler);
    leaf(2);
}

static void enter_and_yield(void)
{
    scoped(1, yield_between_calls);
    leaf(-2);
}

static void suspended(void)
{
    start_coroutine(enter_and_yield);
    resume();
    leaf(-1);
    resume();
    // This one is never resumed.
    void *stack = start_coroutine(enter_and_yield);
    resume();
    munmap(stack, STACK_BYTES);
    leaf(-3);
}

static void generate(void)
{
    leaf(1);
    swapcontext(&coroutine, &scheduler);
    leaf(-1);
}

static void generator(void)
{
    start_coroutine(generate);
    scoped(1, resume);
    resume();
}

// '(' enters scoped() and ')' returns from it. 'l' calls leaf() and other() with the depth.
static void obey(void)
{
    static int done, depth;
    for (char letter; read(STDIN_FILENO, &letter, 1) == 1 && letter != ')';) {
        if (letter == '(') {
            dprintf(STDOUT_FILENO, "done %d\n", ++done);
            scoped(++depth, obey);
            depth--;
        } else {
            sink = leaf(depth) - other(depth);
        }
        dprintf(STDOUT_FILENO, "done %d\n", ++done);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"plain", plain},         {"spans", spans},
                  {"diverted", diverted},   {"reused_stack", reused_stack},
                  {"vforks", vforks},       {"suspended", suspended},
                  {"generator", generator}, {NULL, NULL}};
    for (int i = 1; i < argc; i++)
        for (int k = 0; scenes[k].name; k++)
            if (strcmp(scenes[k].name, argv[i]) == 0)
                scenes[k].play();
    if (argc > 1)
        return 0;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    dprintf(STDOUT_FILENO, "ready %d 0 0\n", getpid());
    obey();
}
