// Keeps asking for what needs graft's help: threads, children, libraries and exec.
// usage: restless GENERATIONS
#include "../../cases/case.h"

#include <dlfcn.h>
#include <pthread.h>

static void *run(void *unused)
{
    work_times(20000);
    void *library = dlopen("libm.so.6", RTLD_NOW);
    double (*cube_root)(double) = dlsym(library, "cbrt");
    CHECK(cube_root(8) == 2);
    dlclose(library);
    return NULL;
}

int main(int argc, char **argv)
{
    int generations = atoi(argv[1]);
    dprintf(STDOUT_FILENO, "generation %d\n", generations);
    CHECK(!getenv("LD_PRELOAD"));
    pthread_t thread;
    pid_t child = fork();
    pthread_create(&thread, NULL, run, NULL);
    work_times(20000);
    pthread_join(thread, NULL);
    if (child == 0)
        return 0;
    expect_success_of(child);
    if (generations == 0)
        return puts("finished") < 0;
    char next[16];
    snprintf(next, sizeof next, "%d", generations - 1);
    return execl(argv[0], argv[0], next, NULL);
}
