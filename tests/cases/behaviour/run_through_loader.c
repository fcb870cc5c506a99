// The command is the dynamic loader, which maps the program itself.
// build: cc -O2 -g {src} -o {out}
// run: /lib64/ld-linux-x86-64.so.2 {out} word
// trace: work
// expect: work calls=100 returns=100
#include "../case.h"

int main(int argc, char **argv)
{
    work_times(100);
    CHECK(argc == 2 && !getenv("LD_PRELOAD"));
    puts(argv[1]);
}
