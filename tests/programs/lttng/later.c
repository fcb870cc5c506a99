// Loads a library once it is told to, and calls into it.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    puts("ready");
    fflush(stdout);
    getchar();
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    int (*bar)(int) = library ? dlsym(library, "bar") : NULL;
    return !bar || bar(21) != 42;
}
