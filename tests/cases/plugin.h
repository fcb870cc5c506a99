// Built with -DPLUGIN=NAME -DFACTOR=N, a case is a library with one function, NAME.
#pragma once

#include <dlfcn.h>

#ifdef PLUGIN
TRACED long PLUGIN(long x)
{
    return x * FACTOR + 1;
}
#endif

// Returns the library, still loaded.
static inline void *call_plugin(const char *path, const char *name, long factor, long times)
{
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    long (*function)(long) = (long (*)(long))dlsym(library, name);
    for (long i = 0; i < times; i++)
        CHECK(function(i) == i * factor + 1);
    return library;
}
