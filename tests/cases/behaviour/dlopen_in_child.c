// Forked children each load a library that their parent has not loaded yet.
// build: {variant} -O2 -g -shared -fPIC -DPLUGIN=plugin -DFACTOR=1000 {src} -o plugin.so
// build: {variant} -O2 -g {src} -o {out}
// variant: glibc cc
// variant: musl musl-gcc
// trace: plugin
// expect: plugin calls=900 returns=900
#include "../case.h"
#include "../plugin.h"

int main(void)
{
    pid_t children[8];
    for (int i = 0; i < 8; i++) {
        if ((children[i] = fork()) == 0) {
            call_plugin("./plugin.so", "plugin", 1000, 100);
            _exit(0);
        }
    }
    for (int i = 0; i < 8; i++)
        expect_success_of(children[i]);
    call_plugin("./plugin.so", "plugin", 1000, 100);
}
