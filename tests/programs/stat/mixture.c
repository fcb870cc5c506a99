// Calls that follow from a seed alone: on threads, in forks, and in signal handlers that come at
// any instruction. With "calm" after the seed no signal interrupts a call, so that depths follow
// from it too. With "crash" the first process ends in one.
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

enum { THREADS = 3, FORKS = 2, STEPS = 3000, SIGNALS = 150 };

struct request {
    char tag[8];
    int kind;
    int weight : 5;
    const struct request *parent;
};

struct lock {
    int state;
};

struct lock table_lock, queue_lock;

TRACED long op_plain(long size, int kind)
{
    return size % 3 ? size + kind : -1;
}

TRACED long op_text(const char *name, long size, int kind)
{
    return name ? (long)strlen(name) + kind : size & 1;
}

TRACED long op_struct(const struct request *req, struct lock *lock, long size, int kind)
{
    return lock->state + (req ? req->kind : 0) + (size & 1) + kind;
}

TRACED long op_recursive(long size, int kind)
{
    volatile long below = kind ? op_recursive(size / 2, kind - 1) : 0;
    return below + 1;
}

TRACED long op_tail(long size, int kind)
{
    return op_plain(size + 1, kind);
}

TRACED long op_leaving(jmp_buf *back, long size, int kind)
{
    volatile long result = kind > 1 ? op_leaving(back, size, kind - 1) : 0;
    if (size % 2)
        longjmp(*back, 1);
    return result;
}

static void leave(long size, int kind)
{
    jmp_buf back;
    if (!setjmp(back))
        op_leaving(&back, size, kind);
}

static uint64_t next(uint64_t *state)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state >> 33;
}

static void step(uint64_t *state, int is_in_handler)
{
    static const char *const words[] = {"select", "insert", "", "caf\xc3\xa9 \"x\"\n", NULL};
    int kind = (int)(next(state) % 4);
    long size = (long)next(state) >> next(state) % 31;
    size = next(state) % 8 ? size : -size * (1L << 30);
    const char *word = words[next(state) % 5];
    char on_stack[16], *on_heap = word && !is_in_handler ? strdup(word) : NULL;
    struct request parent = {.kind = kind + 1};
    struct request request = {"ab", kind, (int)(next(state) % 16) - 8, kind ? &parent : NULL};
    request.tag[5] = (char)next(state); // after the end of the text
    switch (next(state) % 7) {
    case 0:
        op_plain(size, kind);
        break;
    case 1:
        op_text(on_heap ? on_heap : word, size, kind);
        break;
    case 2:
        op_text(word ? memcpy(on_stack, word, strlen(word) + 1) : NULL, size, kind);
        break;
    case 3:
        op_struct(size % 5 ? &request : NULL, size % 2 ? &table_lock : &queue_lock, size, kind);
        break;
    case 4:
        op_recursive(size, kind);
        break;
    case 5:
        op_tail(size, kind);
        break;
    default:
        leave(size, kind);
    }
    free(on_heap);
}

struct worker {
    pthread_t thread;
    uint64_t state, handler_state;
    sem_t ready, handled;
};

static __thread struct worker *self;

static void handle(int number)
{
    (void)number;
    step(&self->handler_state, 1);
    sem_post(&self->handled);
}

static atomic_int is_over;
static int is_calm;

static void *work(void *argument)
{
    self = argument;
    sem_post(&self->ready);
    for (int i = 0; i < STEPS; i++) {
        step(&self->state, 0);
        if (is_calm && i < SIGNALS)
            raise(SIGUSR1);
    }
    while (!is_over)
        usleep(100);
    return NULL;
}

static void run_threads(uint64_t seed)
{
    struct worker workers[THREADS];
    is_over = 0;
    for (struct worker *worker = workers; worker < workers + THREADS; worker++) {
        *worker = (struct worker){.state = next(&seed), .handler_state = next(&seed)};
        sem_init(&worker->ready, 0, 0);
        sem_init(&worker->handled, 0, 0);
        pthread_create(&worker->thread, NULL, work, worker);
        sem_wait(&worker->ready);
        for (int i = 0; i < SIGNALS && !is_calm; i++) {
            pthread_kill(worker->thread, SIGUSR1);
            sem_wait(&worker->handled);
        }
    }
    is_over = 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
}

// It returns in both processes.
TRACED long op_fork(long size, int kind)
{
    return fork() == 0 ? 0 : size + kind;
}

int main(int count, char **words)
{
    uint64_t seed = strtoull(words[1], NULL, 10);
    is_calm = count > 2 && !strcmp(words[2], "calm");
    signal(SIGUSR1, handle);
    for (int i = 0; i < FORKS; i++) {
        uint64_t own = next(&seed);
        if (!op_fork(1, i)) {
            run_threads(own);
            _exit(0);
        }
    }
    run_threads(seed);
    while (wait(NULL) > 0)
        continue;
    if (count > 2 && !strcmp(words[2], "crash")) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        raise(SIGSEGV);
    }
    puts("done");
}
