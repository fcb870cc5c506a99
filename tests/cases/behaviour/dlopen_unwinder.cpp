// A C program loads C++ code, and with it the first unwinder, from inside a traced frame.
// build: c++ -O2 -g -shared -fPIC -DLIBRARY {src} -o plugin.so
// build: cc -x c -O2 -g {src} -o {out}
// trace: load relay
// expect: load calls=1 returns=1
// expect: relay calls=100 returns=0
#include "../case.h"

#include <dlfcn.h>

typedef int relay_function(void (*)(void));

#ifdef LIBRARY
extern "C" int throw_through(relay_function *relay)
{
    try {
        return relay([] { throw 7; });
    } catch (int number) {
        return number;
    }
}
#else
TRACED int relay(void (*callback)(void))
{
    callback();
    return 0;
}

TRACED void load(void)
{
    void *symbol = dlsym(dlopen("./plugin.so", RTLD_NOW), "throw_through");
    for (int i = 0; i < 100; i++)
        CHECK(((int (*)(relay_function *))symbol)(relay) == 7);
}

int main(void)
{
    load();
}
#endif
