// Does what each letter on its input says, and then prints "done N".
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

enum { WORKERS = 2, BURST = 20000 };

long setting = 77;
static long calls;
static volatile int is_spinning;
static sem_t finished;

static struct worker {
    pthread_t thread;
    sem_t go;
    pid_t tid;
} workers[WORKERS];

TRACED long alpha(long n)
{
    return n * 3 + setting;
}

TRACED long beta(long n)
{
    return n * 5 + setting;
}

static void *work(void *argument)
{
    struct worker *self = argument;
    self->tid = gettid();
    for (;;) {
        sem_post(&finished);
        sem_wait(&self->go);
        alpha(calls++);
    }
    return NULL;
}

static void *spin(void *unused)
{
    for (long round = 0; is_spinning; round++) {
        alpha(calls++);
        beta(0);
        if (round % 16 == 0)
            usleep(100);
    }
    printf("spun %ld\n", calls);
    return unused;
}

static void *burst(void *unused)
{
    for (int i = 0; i < BURST; i++)
        alpha(calls++);
    return unused;
}

static void call_plugin(const char *path)
{
    ((int (*)(int))dlsym(dlopen(path, RTLD_NOW), "plugged"))(1);
}

static void obey(char letter, char **argv)
{
    static pthread_t other;
    switch (letter) {
    case 'w':
        beta(alpha(calls++));
        break;
    case 't':
        for (int i = 0; i < WORKERS; i++) {
            sem_post(&workers[i].go);
            sem_wait(&finished);
        }
        break;
    case 'b':
        burst(NULL);
        break;
    case 'B':
        pthread_create(&other, NULL, burst, NULL);
        pthread_join(other, NULL);
        break;
    case 's':
        is_spinning = 1;
        pthread_create(&other, NULL, spin, NULL);
        break;
    case 'S':
        is_spinning = 0;
        pthread_join(other, NULL);
        break;
    case '1':
        call_plugin("./one.so");
        break;
    case '2':
        call_plugin("./two.so");
        break;
    case 'f': // the child takes over the input
        if (fork())
            exit(wait(NULL) < 0);
        printf("child %d\n", getpid());
        break;
    case 'v': // the child shares this memory until it reads a letter
        if (!vfork())
            _exit(write(STDOUT_FILENO, "borrowed\n", 9) < 0 || read(STDIN_FILENO, &letter, 1) < 0);
        wait(NULL);
        break;
    case 'x':
        execv(argv[1], argv + 1);
        break;
    case 'k':
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        raise(SIGSEGV);
    }
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    sem_init(&finished, 0, 0);
    for (int i = 0; i < WORKERS; i++) {
        sem_init(&workers[i].go, 0, 0);
        pthread_create(&workers[i].thread, NULL, work, &workers[i]);
        sem_wait(&finished);
    }
    printf("ready %d %d %d\n", getpid(), workers[0].tid, workers[1].tid);
    char letter;
    for (int done = 1; argc && read(STDIN_FILENO, &letter, 1) == 1; done++) {
        obey(letter, argv);
        printf("done %d\n", done);
    }
}
