// A library whose own calls are not the program's. It is also loaded later, as a plugin.
#include <execinfo.h>
#include <stdlib.h>
#include <string.h>

static volatile int inner_calls;

__attribute__((noinline)) int lib_inner(int number)
{
    inner_calls++;
    free(malloc(77));
    return number + 1;
}

int lib_outer(int number)
{
    return 2 * lib_inner(number);
}

// These two end in a tail call.
int lib_forward(int number)
{
    return lib_inner(number + 100);
}

void *lib_allocate(size_t size)
{
    return malloc(size);
}

int lib_apply(int (*function)(const char *), const char *text)
{
    return function(text) + 1000;
}

int (*lib_choose(void))(int)
{
    return lib_outer;
}

// What a return address that was not the real one would change.
long lib_depth(void)
{
    void *frames[32];
    long count = backtrace(frames, 32);
    return count * 10000 + (long)frames[1] % 4096;
}

int old_version(int number)
{
    return -number;
}

long new_version(const char *text)
{
    return (long)strlen(text);
}

__asm__(".symver old_version, lib_versioned@V1\n.symver new_version, lib_versioned@@V2");
