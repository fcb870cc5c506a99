// Preloaded into graft, kills it as it is about to seize thread $FATAL_TID. Each thread that was
// interrupted before has stopped by then.
#include <dlfcn.h>
#include <linux/ptrace.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static pid_t graft;

__attribute__((constructor)) static void note_graft(void)
{
    graft = getpid();
}

long ptrace(int request, int tid, void *address, void *data)
{
    long (*real)(int, int, void *, void *) = dlsym(RTLD_NEXT, "ptrace");
    if (getpid() != graft) // the guardian has this library too
        return real(request, tid, address, data);
    if (request == PTRACE_SEIZE && tid == atoi(getenv("FATAL_TID")))
        raise(SIGKILL);
    long result = real(request, tid, address, data);
    while (request == PTRACE_INTERRUPT && result == 0 &&
           real(PTRACE_GETEVENTMSG, tid, NULL, &(unsigned long){0}) < 0)
        sched_yield();
    return result;
}
