// dlopen is reached by one tail call through a pointer, or by two, and still sees its real caller.
// build: mkdir -p {dir}/plugins
// build: cc -DPLUGIN -shared -fPIC {src} -o {dir}/plugins/libplugin.so
// build: cc -O2 -g {src} -Wl,--enable-new-dtags,-rpath,{dir}/plugins -DHOST -shared -fPIC -o {dir}/libhost.so
// build: cc -O2 -g {src} -L{dir} -lhost -Wl,-rpath,{dir} -o {out}
// trace: libhost.so:load_*
// expect: load_at_once calls=1 returns=1 left_by_jump=1
// expect: load_by_relay calls=1 returns=1 left_by_jump=1
// expect: load_by_stub calls=2 returns=2 left_by_jump=2
#if defined(HOST)

#include "../case.h"

#include <dlfcn.h>

TRACED void *load_at_once(const char *name)
{
    JUMP_TO(dlopen, name, RTLD_NOW);
}

static KEEP void *relay(const char *name)
{
    JUMP_TO(dlopen, name, RTLD_NOW);
}

TRACED void *load_by_relay(const char *name)
{
    JUMP_TO(relay, name);
}

TRACED void *load_by_stub(const char *name)
{
    return dlopen(name, RTLD_NOW);
}

void run(void)
{
    void *(*const ways[])(const char *) = {load_at_once, load_by_relay, load_by_stub, load_by_stub};
    for (int i = 0; i < 4; i++) {
        void *plugin = ways[i]("libplugin.so");
        CHECK(plugin && dlclose(plugin) == 0);
    }
}

#elif !defined(PLUGIN)

void run(void);

int main(void)
{
    run();
}

#endif
