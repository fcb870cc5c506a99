// The program forbids ptrace of itself, as ssh-agent does, then starts a child and loads a library.
// build: cc -O2 -g -shared -fPIC -DPLUGIN=plugin -DFACTOR=1000 {src} -o plugin.so
// build: cc -O2 -g {src} -o {out}
// trace: work
// expect: work calls=200 returns=200
#include "../case.h"
#include "../plugin.h"

#include <sys/prctl.h>

int main(void)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    pid_t child = fork();
    work_times(100);
    call_plugin("./plugin.so", "plugin", 1000, 1);
    if (child)
        expect_success_of(child);
}
