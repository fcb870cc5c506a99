// A backtrace is recorded in a program that has taken away its own unwind rules.
// build: cc -O2 -g -Wl,-z,now {src} -o {out}
// run: {out} {variant}
// variant: munmap munmap
// variant: guard guard
// variant: execute_only execute_only
// trace: work
// options: --context backtrace
// expect: work calls=2 returns=2
#include "../withdraw.h"

extern const char __GNU_EH_FRAME_HDR[];

int main(int count, char **words)
{
    CHECK(count == 2);
    work_times(1);
    withdraw(words[1], page_within(__GNU_EH_FRAME_HDR - PAGE));
    work_times(1);
    _exit(0);
}
