// Preloaded into graft, it plays a kernel that restricts writes to another process's read-only
// pages. $CODE_WRITES is "ptrace" or "never", as for proc_mem.force_override; or "none", which
// refuses PTRACE_POKETEXT too. $DIE_AT_POKE kills graft at that poke, counted from 1.
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *mode = "ptrace";
static long pokes_left;
static pid_t graft;

__attribute__((constructor)) static void start(void)
{
    mode = getenv("CODE_WRITES") ?: mode;
    pokes_left = strtol(getenv("DIE_AT_POKE") ?: "0", NULL, 10);
    graft = getpid();
    if (strstr(getenv("LD_PRELOAD") ?: "", "code_writes"))
        unsetenv("LD_PRELOAD");
}

static FILE *open_proc(int tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", tid, name);
    return fopen(path, "re");
}

static bool is_read_only(int tid, unsigned long address)
{
    FILE *maps = open_proc(tid, "maps");
    unsigned long start, end;
    char rights[5];
    bool found = false;
    while (maps && !found && fscanf(maps, "%lx-%lx %4s%*[^\n]", &start, &end, rights) == 3)
        found = start <= address && address < end;
    if (maps)
        fclose(maps);
    return found && rights[1] != 'w';
}

static bool is_held_by_caller(int tid)
{
    FILE *status = open_proc(tid, "status");
    int tracer = 0;
    while (status && fscanf(status, " TracerPid: %d", &tracer) == 0)
        fscanf(status, "%*[^\n]");
    if (status)
        fclose(status);
    return tracer == gettid();
}

// The thread whose memory `fd` is, or 0.
static int thread_behind(int fd)
{
    char link[32], path[64] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || strncmp(path, "/proc/", 6) != 0)
        return 0;
    char *rest;
    int tid = (int)strtol(path + 6, &rest, 10);
    return strcmp(rest, "/mem") == 0 ? tid : 0;
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
    int tid = thread_behind(fd);
    if (tid && is_read_only(tid, offset) &&
        !(strcmp(mode, "ptrace") == 0 && is_held_by_caller(tid))) {
        errno = EIO;
        return -1;
    }
    return syscall(SYS_pwrite64, fd, bytes, size, offset);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    return pwrite64(fd, bytes, size, offset);
}

long ptrace(enum __ptrace_request request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    pid_t tid = va_arg(arguments, pid_t);
    long address = va_arg(arguments, long), data = va_arg(arguments, long);
    va_end(arguments);
    if (request == PTRACE_PEEKDATA || request == PTRACE_PEEKTEXT)
        return syscall(SYS_ptrace, request, tid, address, &data) < 0 ? -1 : (errno = 0, data);
    if (request == PTRACE_POKETEXT && getpid() == graft && --pokes_left == 0)
        raise(SIGKILL);
    if (request == PTRACE_POKETEXT && strcmp(mode, "none") == 0) {
        errno = EIO;
        return -1;
    }
    return syscall(SYS_ptrace, request, tid, address, data);
}
