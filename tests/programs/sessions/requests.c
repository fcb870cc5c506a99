// A server to trigger snapshots in. It takes commands from stdin, and answers each with its number.
//   r ID MS STEPS RESULT   a request that sleeps, takes steps and returns RESULT
//   t ID MS STEPS RESULT   the same, through a tail call
//   s STEPS                steps outside any request
//   w                      start two threads and a process that spin flat out
//   a SPINS                wait until each of those has spun that much more
//   c COUNT STEPS          that many threads, and as many processes, each take steps and end
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

enum { WORKERS = 3 };

static volatile struct {
    long spins[WORKERS];
    int is_over;
} * shared;
static long steps_taken;

TRACED long step(long n)
{
    return n + 1;
}

TRACED long spin(long n)
{
    return n + 1;
}

TRACED int request(int id, int ms, long steps, int result)
{
    (void)id;
    if (ms)
        usleep(1000 * ms);
    while (steps--)
        steps_taken = step(steps_taken);
    return result;
}

TRACED int dispatch(int id, int ms, long steps, int result)
{
    return request(id, ms, steps, result);
}

static void *work(void *counter)
{
    while (!shared->is_over)
        *(volatile long *)counter = spin(*(volatile long *)counter);
    return NULL;
}

static void start_workers(void)
{
    if (!fork()) {
        work((void *)&shared->spins[0]);
        _exit(0);
    }
    for (int i = 1; i < WORKERS; i++)
        pthread_create(&(pthread_t){0}, NULL, work, (void *)&shared->spins[i]);
}

static void await_workers(long spins)
{
    long goals[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        goals[i] = shared->spins[i] + spins;
    for (int i = 0; i < WORKERS; i++)
        while (shared->spins[i] < goals[i])
            usleep(1000);
}

static void *visit(void *steps)
{
    for (long n = 0; n < (long)steps;)
        n = step(n);
    return NULL;
}

static void come_and_go(long count, long steps)
{
    while (count--) {
        pthread_t thread;
        pthread_create(&thread, NULL, visit, (void *)steps);
        if (!fork())
            _exit(visit((void *)steps) != NULL);
        wait(NULL);
        pthread_join(thread, NULL);
    }
}

int main(void)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char line[100];
    for (int number = 0; dprintf(1, "done %d\n", number), fgets(line, sizeof line, stdin);
         number++) {
        long a = 0, b = 0, c = 0, d = 0;
        sscanf(line + 1, "%ld %ld %ld %ld", &a, &b, &c, &d);
        if (*line == 'r' || *line == 't')
            (*line == 'r' ? request : dispatch)((int)a, (int)b, c, (int)d);
        while (*line == 's' && a--)
            steps_taken = step(steps_taken);
        if (*line == 'w')
            start_workers();
        if (*line == 'a')
            await_workers(a);
        if (*line == 'c')
            come_and_go(a, b);
    }
    shared->is_over = 1;
    wait(NULL);
    return 0;
}
