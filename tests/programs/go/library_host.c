// Loads the Go library that its first argument names, and has it play the scene in the second.
#include <dlfcn.h>

int main(int argc, char **argv)
{
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : 0;
    if (!library)
        return 1;
    ((void (*)(char *))dlsym(library, "play"))(argv[2]);
    return 0;
}
