// Echoes lines from inside traced frames, and counts the SIGINTs that it gets.
#include "../../cases/case.h"

#include <signal.h>
#include <sys/prctl.h>

static volatile sig_atomic_t interrupts;

static void on_interrupt(int number)
{
    interrupts++;
    dprintf(STDOUT_FILENO, "interrupted\n");
}

TRACED int await_line(char *line, int size)
{
    return fgets(line, size, stdin) != NULL;
}

TRACED int converse(void)
{
    char line[64];
    int lines = 0;
    for (; await_line(line, sizeof line); lines++)
        dprintf(STDOUT_FILENO, "after %d interrupts: %s", interrupts, line);
    return lines;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        signal(SIGINT, on_interrupt);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // for a debugger under Yama
    dprintf(STDOUT_FILENO, "ready %d, in the foreground %d\n", getpid(), tcgetpgrp(0) == getpgrp());
    dprintf(STDOUT_FILENO, "%d lines\n", converse());
}
