// A chain of execs through glibc, static, musl and static musl programs, and back to glibc.
// build: cc -O2 -g {src} -o {out}
// build: cc -O2 -g -static {src} -o static
// build: musl-gcc -O2 -g {src} -o musl
// build: musl-gcc -O2 -g -static {src} -o musl_static
// run: {out} ./static ./musl ./musl_static {out}
// trace: work
// expect: work calls=500 returns=500
#include "../case.h"

int main(int argc, char **argv)
{
    work_times(100);
    CHECK(!getenv("LD_PRELOAD"));
    return argc > 1 ? execv(argv[1], argv + 1) : 0;
}
