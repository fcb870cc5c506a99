// Calls made before and after main, from constructors and destructors of a program and its libraries.
// build: cc -O2 -g -DLIBRARY=linked_work -shared -fPIC {src} -o {dir}/liblinked.so
// build: cc -O2 -g -DLIBRARY=loaded_work -shared -fPIC {src} -o {dir}/libloaded.so
// build: cc -O2 -g {src} -L{dir} -llinked -Wl,-rpath,{dir} -o {out}
// trace: program_work liblinked.so:linked_work libloaded.so:loaded_work
// expect: program_work calls=4 returns=4
// expect: linked_work calls=3 returns=3
// expect: loaded_work calls=2 returns=2
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static int calls;

#ifdef LIBRARY

__attribute__((noipa)) int LIBRARY(const char *phase)
{
    printf("%s: %s\n", __func__, phase);
    return ++calls;
}

__attribute__((constructor)) static void start(void)
{
    LIBRARY("constructor");
}
__attribute__((destructor)) static void stop(void)
{
    LIBRARY("destructor");
}

#else

int linked_work(const char *phase);

__attribute__((noipa)) int program_work(const char *phase)
{
    printf("%s: %s\n", __func__, phase);
    return ++calls;
}

__attribute__((constructor)) static void start(void)
{
    program_work("constructor");
}
static void at_exit(void)
{
    program_work("atexit");
}

__attribute__((destructor)) static void stop(void)
{
    if (program_work("destructor") != 4)
        _Exit(1);
}

int main(void)
{
    atexit(at_exit);
    if (!dlopen("./libloaded.so", RTLD_NOW))
        return 1;
    return program_work("main") != 2 || linked_work("main") != 2;
}

#endif
