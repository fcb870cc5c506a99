// Failed calls of exec return with their errno, and tracing goes on.
// build: cc -O2 -g {src} -o {out}
// build: echo text > not_a_program && chmod +x not_a_program
// trace: work execve
// expect: work calls=90 returns=90
// expect: execve calls=90 returns=90
#include "../case.h"

#include <errno.h>

static void fails_with(char *path, int cause)
{
    CHECK(execv(path, (char *[]){path, NULL}) == -1 && errno == cause);
    work_times(1);
}

int main(void)
{
    for (int i = 0; i < 30; i++) {
        fails_with("./missing", ENOENT);
        fails_with("/", EACCES);
        fails_with("./not_a_program", ENOEXEC);
    }
}
