// Calls work() through each library that its arguments name, which take each other's place.
#include "../../cases/case.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        CHECK(library);
        long (*relay)(long (*)(long)) = dlsym(library, "relay");
        printf("%p\n", (void *)relay);
        for (volatile int round = 0; round < 3; round++)
            CHECK(relay(work));
        CHECK(dlclose(library) == 0);
    }
}
