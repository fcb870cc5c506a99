// Obeys lines of the form "VERB COUNT", and prints "done N" after each. Started with an argument,
// it calls brief() and ends.
#include "../../cases/case.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>

enum { MOST_THREADS = 2000, CALLS_PER_THREAD = 1000 };

static char *program;
static pthread_barrier_t gate;
static unsigned char untraced_code[8];

TRACED long step(long n)
{
    return n * 31 + (n >> 3);
}

TRACED long brief(long n)
{
    return n * 37 + (n >> 3);
}

static void make_calls(long count)
{
    for (long n = 0; n < count; n++)
        step(n);
}

static void *tick(void *unused)
{
    for (long n = 0;; n++) {
        step(n);
        usleep(1000);
    }
    return unused;
}

static void start_ticking(long unused)
{
    (void)unused;
    CHECK(pthread_create(&(pthread_t){0}, NULL, tick, NULL) == 0);
}

static void await_probe(long unused)
{
    (void)unused;
    while (memcmp(untraced_code, (const void *)step, sizeof untraced_code) == 0)
        usleep(1000);
}

static long count_sleeps(void)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_nvcsw;
}

static void call_until_input(long unused)
{
    (void)unused;
    long before = count_sleeps(), n = 0;
    while (n % 1000 || poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0)
        step(++n);
    dprintf(STDOUT_FILENO, "made %ld calls and slept %ld times\n", n, count_sleeps() - before);
}

static void *call_with_the_others(void *sleeps)
{
    step(0); // gets its buffer
    pthread_barrier_wait(&gate);
    long before = count_sleeps();
    make_calls(CALLS_PER_THREAD - 1);
    *(long *)sleeps = count_sleeps() - before;
    return NULL;
}

static void run_threads(long count)
{
    static pthread_t threads[MOST_THREADS];
    static long sleeps[MOST_THREADS];
    CHECK(count <= MOST_THREADS && pthread_barrier_init(&gate, NULL, (unsigned)count) == 0);
    for (long i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, call_with_the_others, &sleeps[i]) == 0);
    long total = 0;
    for (long i = 0; i < count; i++) {
        CHECK(pthread_join(threads[i], NULL) == 0);
        total += sleeps[i];
    }
    dprintf(STDOUT_FILENO, "slept %ld times\n", total);
}

static void run_programs_at_once(long count)
{
    int ends[2];
    CHECK(pipe2(ends, O_CLOEXEC) == 0);
    for (long i = 0; i < count; i++) {
        pid_t pid = fork();
        CHECK(pid >= 0);
        if (pid)
            continue;
        close(ends[1]);
        if (read(ends[0], &(char){0}, 1) == 0)
            execl(program, program, "brief", NULL);
        _exit(1);
    }
    close(ends[0]);
    close(ends[1]);
    for (int status; count--;)
        CHECK(wait(&status) > 0 && status == 0);
}

static void run_programs_in_turn(long count)
{
    while (count--)
        run_programs_at_once(1);
}

static void load_plugin(long argument)
{
    void *library = dlopen("./plugin.so", RTLD_NOW);
    CHECK(library);
    ((long (*)(long))dlsym(library, "hammered_loaded"))(argument);
}

static const struct {
    const char *name;
    void (*run)(long count);
} verbs[] = {
    {"call", make_calls},
    {"flood", call_until_input},
    {"tick", start_ticking},
    {"await-probe", await_probe},
    {"threads", run_threads},
    {"at-once", run_programs_at_once},
    {"in-turn", run_programs_in_turn},
    {"load", load_plugin},
};

int main(int argc, char **argv)
{
    if (argc > 1)
        return brief(0) != 0;
    program = argv[0];
    memcpy(untraced_code, (const void *)step, sizeof untraced_code);
    dprintf(STDOUT_FILENO, "ready\n");
    char line[64];
    for (int done = 1; fgets(line, sizeof line, stdin); done++) {
        size_t length = strcspn(line, " \n");
        line[length] = '\0';
        for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
            if (strcmp(line, verbs[i].name) == 0)
                verbs[i].run(strtol(line + length + 1, NULL, 10));
        dprintf(STDOUT_FILENO, "done %d\n", done);
    }
}
