// The command is a script, which runs the program in a pipeline, through env, and last by exec.
// build: cc -O2 -g {src} -o {out}
// build: printf '#!/bin/sh\n%s | cat\nenv -i %s\nexec %s\n' {out} {out} {out} > script
// build: chmod +x script
// run: ./script
// trace: work
// expect: work calls=300 returns=300
#include "../case.h"

int main(void)
{
    work_times(100);
    puts("ran");
}
