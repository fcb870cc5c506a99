// Calls one function of many.S and exits. With an argument it first watches the clock until
// SIGUSR1, and prints the longest time for which it did not run.
#include "clock.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

long many_0(long);

static volatile sig_atomic_t is_told;

static void on_signal(int number)
{
    is_told = 1;
}

static void spin(void)
{
    signal(SIGUSR1, on_signal);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // lets graft attach under Yama
    dprintf(STDOUT_FILENO, "ready %d\n", getpid());
    long longest_ns = 0, last_ns = now_ns();
    for (int is_last = 0; !is_last;) {
        is_last = is_told;
        long time_ns = now_ns();
        if (time_ns - last_ns > longest_ns)
            longest_ns = time_ns - last_ns;
        last_ns = time_ns;
    }
    dprintf(STDOUT_FILENO, "longest pause %ld ns\n", longest_ns);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        spin();
    return many_0(0) != 0;
}
