// Preloaded into graft, it holds graft at one step, so that a test can win a race. It prints "at
// the gate" and waits for a line of input. $GATE is "open", the first look at a descriptor of
// another process; or "seize", the first PTRACE_SEIZE.
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

static void wait_at(const char *step, int detail)
{
    static int has_passed;
    if (strcmp(getenv("GATE"), step) != 0 || has_passed++)
        return;
    dprintf(STDOUT_FILENO, "at the gate %d\n", detail);
    char line;
    if (read(STDIN_FILENO, &line, 1) < 0)
        abort();
}

int openat(int folder, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = va_arg(arguments, int), fd;
    va_end(arguments);
    if (sscanf(path, "/proc/%*d/fd/%d", &fd) == 1)
        wait_at("open", fd);
    return (int)syscall(SYS_openat, folder, path, flags, mode);
}

int openat64(int folder, const char *path, int flags, ...) __attribute__((alias("openat")));

long ptrace(enum __ptrace_request request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    pid_t tid = va_arg(arguments, pid_t);
    long address = va_arg(arguments, long), data = va_arg(arguments, long);
    va_end(arguments);
    if (request == PTRACE_SEIZE)
        wait_at("seize", tid);
    __typeof__(ptrace) *real = dlsym(RTLD_NEXT, "ptrace");
    return real(request, tid, address, data);
}
