// Prints what a process inherits, beyond its environment and descriptors.
#include "../../cases/case.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

static void print_lines(const char *path, const char *prefix)
{
    FILE *file = fopen(path, "r");
    char line[256];
    while (fgets(line, sizeof line, file))
        if (strncmp(line, prefix, strlen(prefix)) == 0)
            fputs(line, stdout);
    fclose(file);
}

int main(void)
{
    work_times(1);
    static const char *const keys[] = {"Name",       "Umask",   "TracerPid",   "Threads",
                                       "SigPnd",     "SigBlk",  "SigIgn",      "SigCgt",
                                       "NoNewPrivs", "Seccomp", "Cpus_allowed"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        print_lines("/proc/self/status", keys[i]);
    print_lines("/proc/self/limits", "");
    print_lines("/proc/self/personality", "");
    int death_signal = 0;
    prctl(PR_GET_PDEATHSIG, &death_signal);
    printf("death signal %d, nice %d, children %d\n", death_signal, nice(0),
           waitpid(-1, NULL, WNOHANG | __WALL));
}
