// Traced dlopen and dlsym still see their real caller, for an $ORIGIN runpath and RTLD_NEXT.
// build: mkdir -p {dir}/plugins
// build: cc -O2 -g -DPLUGIN -shared -fPIC {src} -o {dir}/plugins/libplugin.so
// build: cc -O2 -g -DLOADER -shared -fPIC {src} -Wl,--enable-new-dtags,-rpath,'$ORIGIN/plugins' -o {dir}/libloader.so
// build: cc -O2 -g {src} -L{dir} -lloader -Wl,-rpath,{dir} -o {out}
// trace: libc.so.6:dlopen libc.so.6:dlsym
// expect: dlopen calls=10 returns=10
// expect: dlsym calls=20 returns=20
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#if defined(PLUGIN)

int plugin_value = 42;

#elif defined(LOADER)

// Shadows the C library's rand, which is the next definition after this library.
int rand(void)
{
    return -1;
}

int plugin_loads(void)
{
    void *plugin = dlopen("libplugin.so", RTLD_NOW);
    int *value = plugin ? dlsym(plugin, "plugin_value") : NULL;
    return value && *value == 42;
}

int next_resolves(void)
{
    int (*next_rand)(void) = (int (*)(void))dlsym(RTLD_NEXT, "rand");
    return next_rand && next_rand() >= 0;
}

#else

int plugin_loads(void), next_resolves(void);

int main(void)
{
    int loaded = 0, resolved = 0;
    for (int i = 0; i < 10; i++) {
        loaded += plugin_loads();
        resolved += next_resolves();
    }
    printf("loaded %d, resolved %d\n", loaded, resolved);
    return loaded != 10 || resolved != 10;
}

#endif
