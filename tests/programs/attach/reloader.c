// Loads, calls and unloads the libraries of its command line in turn, until its input has a byte.
// The first argument says who does that: the "main" thread, several "threads", or "children".
#include "../../cases/case.h"

#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

enum { THREADS = 3, ROUNDS_PER_CHILD = 5 };

static char **paths;

static bool is_over(void)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) > 0;
}

static void reload_each(void)
{
    for (char **path = paths; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        CHECK(library);
        CHECK(((long (*)(long))dlsym(library, "hammered_loaded"))(6) == 42);
        CHECK(dlclose(library) == 0);
        CHECK(work(1) == 1001);
    }
}

static void *reload(void *unused)
{
    while (!is_over())
        reload_each();
    return unused;
}

static void reload_in_threads(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, reload, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

static void reload_in_children(void)
{
    while (!is_over()) {
        pid_t pid = fork();
        for (int i = 0; i < ROUNDS_PER_CHILD; i++)
            reload_each();
        if (pid == 0)
            _exit(0);
        expect_success_of(pid);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    paths = argv + 2;
    dprintf(STDOUT_FILENO, "ready\n");
    if (strcmp(argv[1], "threads") == 0)
        reload_in_threads();
    else if (strcmp(argv[1], "children") == 0)
        reload_in_children();
    else
        reload(NULL);
    dprintf(STDOUT_FILENO, "all right\n");
    while (getchar() != EOF)
        continue;
}
