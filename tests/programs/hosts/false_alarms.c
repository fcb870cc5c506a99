// Does what could pass for an untraced program or a forbidding host. Its argument says which.
#include "../../cases/case.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>

static void map_generated_code(void)
{
    int file = memfd_create("jit", 0), zero = open("/dev/zero", O_RDONLY);
    CHECK(write(file, "\xc3\xc3\xc3\xc3", 4) == 4);
    CHECK(mmap(NULL, 4, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) != MAP_FAILED);
    mmap(NULL, 4, PROT_READ | PROT_EXEC, MAP_PRIVATE, zero, 0); // /dev may be mounted noexec
    CHECK(dlopen("./one.so", RTLD_NOW));
}

static void kill_children_as_they_wait_for_graft(void)
{
    for (int i = 0; i < 600; i++) {
        pid_t child = fork();
        if (!child) {
            dlopen("./one.so", RTLD_NOW);
            _exit(execl("/bin/true", "true", NULL));
        }
        usleep(i * 7 % 1500);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
}

static void execute_nothing_under_a_tracer(void)
{
    pid_t child = fork();
    if (!child)
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) < 0 || execl("/absent/program", "", NULL) >= 0);
    expect_success_of(child);
}

// Holds a child for moments, while that keeps executing what is no program.
static void sample_child(void)
{
    pid_t child = fork();
    for (int i = 0; !child && i < 300; i++)
        execl("/", "", NULL);
    if (!child)
        _exit(0);
    int status;
    while (!waitpid(child, &status, WNOHANG)) {
        if (ptrace(PTRACE_SEIZE, child, 0, 0) < 0)
            continue;
        ptrace(PTRACE_INTERRUPT, child, 0, 0);
        if (waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
            break;
        ptrace(PTRACE_DETACH, child, 0, 0);
    }
}

int main(int count, char **words)
{
    CHECK(count == 2);
    if (strcmp(words[1], "jit") == 0)
        map_generated_code();
    else if (strcmp(words[1], "deaths") == 0)
        kill_children_as_they_wait_for_graft();
    else if (strcmp(words[1], "absent") == 0)
        execute_nothing_under_a_tracer();
    else
        sample_child();
    work_times(1);
}
