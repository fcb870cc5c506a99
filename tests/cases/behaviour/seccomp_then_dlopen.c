// Under a seccomp filter, the program loads a library and then starts itself again.
// build: cc -O2 -g -shared -fPIC -DPLUGIN=plugin -DFACTOR=1000 {src} -o plugin.so
// build: cc -O2 -g {src} -o {out}
// trace: plugin
// expect: plugin calls>=100 returns>=100
#include "../case.h"
#include "../plugin.h"
#include "../seccomp.h"

int main(int argc, char **argv)
{
    if (argc == 1)
        confine(1);
    call_plugin("./plugin.so", "plugin", 1000, 100);
    return argc == 1 ? execl(argv[0], argv[0], "again", NULL) : 0;
}
