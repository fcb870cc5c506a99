// Is not linked to plain.c, and finds out about it as programs do.
#include "../../cases/case.h"

#include <dlfcn.h>

long add(long a, long b) __attribute__((weak));

static long call(void *library, const char *name, long x)
{
    long (*function)(long, long) = dlsym(library, name);
    CHECK(function);
    return function(x, 1);
}

// Each argument is a plugin, which is loaded beside the one before.
int main(int argc, char **argv)
{
    CHECK(!add && !dlsym(RTLD_DEFAULT, "add") && dlerror());
    void *before = NULL;
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_LAZY | RTLD_LOCAL);
        CHECK(library);
        printf("%ld ", call(library, "use_add", 10));
        printf("%ld\n", call(library, "add", 20));
        CHECK(!before || dlclose(before) == 0);
        before = library;
    }
}
