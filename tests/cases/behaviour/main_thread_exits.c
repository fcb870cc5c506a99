// The main thread exits first; the other then makes calls and loads a library.
// build: cc -O2 -g -pthread {src} -o {out}
// trace: work cbrt
// expect: work calls=1000 returns=1000
// expect: cbrt calls=1 returns=1
#include "../case.h"

#include <dlfcn.h>
#include <pthread.h>

static void *run(void *main_thread)
{
    pthread_join((pthread_t)main_thread, NULL);
    work_times(1000);
    double (*cube_root)(double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt");
    CHECK(cube_root(8) == 2);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, (void *)pthread_self());
    pthread_exit(NULL);
}
