// Makes a seeded random tree of calls on each of a few threads, and prints the calls that it made:
// each as its number, and the initials of the functions that it was inside of, itself the last.
//
// usage: walk SEED [unseen]    With `unseen`, it also does what a reader cannot follow.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <pthread.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 3, ROUNDS = 60, DEEPEST = 7, STACK_BYTES = 1 << 17, NUMBERS = 1000000 };

struct walker {
    unsigned seed;
    long last_number;
    char path[64]; // the initials of the functions that it is in
    int depth;
    bool is_in_handler;
    sigjmp_buf *jump;
    void **unseen_jump;
    bool can_throw;
};

static thread_local walker self;
static bool goes_unseen;
static volatile long sink;

#define TRACED extern "C" __attribute__((noipa))
#define UNTRACED static __attribute__((noipa))

TRACED long alpha(long number);
TRACED long beta(long number);
TRACED long gamma_(long number);
TRACED long delta(long number);

UNTRACED unsigned choose(unsigned count)
{
    return (unsigned)rand_r(&self.seed) % count;
}

UNTRACED long announce(char initial)
{
    self.path[self.depth++] = initial;
    dprintf(STDOUT_FILENO, "%ld %.*s\n", ++self.last_number, self.depth, self.path);
    return self.last_number;
}

UNTRACED void call_one()
{
    static long (*const functions[])(long) = {alpha, beta, gamma_, delta};
    int depth = self.depth;
    unsigned which = choose(4);
    sink = functions[which](announce("abgd"[which]));
    self.depth = depth;
}

// Its frame covers the slots of calls that have been left, and does not write them.
UNTRACED void call_from_below()
{
    volatile char hole[2048];
    hole[0] = 0;
    call_one();
    sink = hole[0];
}

// Whatever leaves the calls inside comes back here, and goes no further.
struct landing {
    walker before = self;
    landing()
    {
        self.jump = nullptr;
        self.unseen_jump = nullptr;
        self.can_throw = false;
    }
    ~landing()
    {
        before.seed = self.seed;
        before.last_number = self.last_number;
        self = before;
    }
};

UNTRACED void catch_exception()
{
    landing here;
    self.can_throw = true;
    try {
        call_one();
    } catch (int) {
    }
}

UNTRACED void catch_jump()
{
    landing here;
    sigjmp_buf jump;
    self.jump = &jump;
    if (!sigsetjmp(jump, 1))
        call_one();
}

UNTRACED void mark()
{
    long number = announce('m');
    self.depth--;
    STAP_PROBE1(walk, mark, number);
}

UNTRACED void use_stack()
{
    volatile long words[1024];
    for (volatile long &word : words)
        word = 0;
}

UNTRACED void catch_unseen_jump()
{
    landing here;
    void *jump[5];
    self.unseen_jump = jump;
    if (!__builtin_setjmp(jump))
        call_one();
    // Either shows that the calls are gone: an event further up, or that their slots are reused.
    self.depth = here.before.depth;
    if (choose(2))
        mark();
    else
        use_stack();
}

UNTRACED void jump_unseen()
{
    __builtin_longjmp(self.unseen_jump, 1);
}

UNTRACED void on_signal(int)
{
    void **unseen_jump = self.unseen_jump;
    bool can_throw = self.can_throw;
    self.is_in_handler = true;
    self.unseen_jump = nullptr;
    self.can_throw = false;
    call_one();
    self.is_in_handler = false;
    self.unseen_jump = unseen_jump;
    self.can_throw = can_throw;
}

UNTRACED void fork_and_call()
{
    self.last_number += 1000;
    pid_t child = fork();
    if (!child) {
        landing here;
        self.last_number -= 1000;
        goes_unseen = false;
        self.is_in_handler = true;
        call_one();
        _exit(0);
    }
    waitpid(child, nullptr, 0);
}

UNTRACED void go_on()
{
    for (unsigned steps = self.depth < DEEPEST ? choose(4) : 0; steps--;) {
        unsigned what = choose(24);
        if (what == 0)
            catch_exception();
        else if (what == 1)
            catch_jump();
        else if (what == 2 && goes_unseen)
            catch_unseen_jump();
        else if (what == 3 && !self.is_in_handler)
            raise(choose(2) ? SIGUSR1 : SIGUSR2);
        else if (what == 4 && goes_unseen && !self.is_in_handler && !choose(4))
            fork_and_call();
        else if (what < 7)
            mark();
        else if (what < 10 && self.can_throw)
            throw 1;
        else if (what < 10 && self.jump)
            siglongjmp(*self.jump, 1);
        else if (what < 10 && self.unseen_jump)
            jump_unseen();
        else if (what < 12 && !goes_unseen)
            call_from_below();
        else if (what < 20)
            call_one();
    }
}

// Each may end in a tail call of the next.
#define WALKING(name, next, initial)                                                               \
    long name(long number)                                                                         \
    {                                                                                              \
        go_on();                                                                                   \
        return self.depth < DEEPEST && !choose(4) ? next(announce(initial)) : number;              \
    }

WALKING(alpha, beta, 'b')
WALKING(beta, gamma_, 'g')
WALKING(gamma_, delta, 'd')
WALKING(delta, alpha, 'a')

static unsigned first_seed;

// The second thread has its signal stack among its local variables.
UNTRACED void *walk(void *index)
{
    char local[STACK_BYTES];
    stack_t stack = {(long)index == 1 && goes_unseen ? local : malloc(STACK_BYTES), 0, STACK_BYTES};
    sigaltstack(&stack, nullptr);
    self.seed = first_seed * THREADS + (unsigned)(long)index;
    self.last_number = (long)index * NUMBERS;
    for (int round = 0; round < ROUNDS; round++)
        call_one();
    return nullptr;
}

int main(int argc, char **argv)
{
    first_seed = (unsigned)atoi(argv[1]);
    goes_unseen = argc > 2;
    struct sigaction action = {};
    action.sa_handler = on_signal;
    sigaction(SIGUSR1, &action, nullptr);
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGUSR2, &action, nullptr);
    pthread_t threads[THREADS];
    for (long i = 1; i < THREADS; i++)
        pthread_create(&threads[i], nullptr, walk, (void *)i);
    walk(nullptr);
    for (long i = 1; i < THREADS; i++)
        pthread_join(threads[i], nullptr);
}
