// A fast interval timer interrupts traced calls with a handler that calls the same function.
// build: cc -O2 -g {src} -o {out}
// variant: rseq 1
// variant: no-rseq 0
// run: env GLIBC_TUNABLES=glibc.pthread.rseq={variant} {out}
// trace: step tick
// expect: step calls=502000 returns=502000
// expect: tick calls=2000 returns=2000
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

enum { STEPS = 500000, TICKS = 2000 };

static volatile sig_atomic_t ticks, wrong_in_handler;

static void set_timer(long microseconds)
{
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

__attribute__((noipa)) long step(long x)
{
    return x * 1000 + 1;
}

__attribute__((noipa)) void tick(void)
{
    if (step(ticks) != ticks * 1000L + 1)
        wrong_in_handler++;
    ticks++;
}

static void on_alarm(int signal_number)
{
    (void)signal_number;
    if (ticks < TICKS)
        tick();
    else
        set_timer(0);
}

int main(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    set_timer(50);
    int wrong = 0;
    for (long i = 0; i < STEPS; i++)
        wrong += step(i) != i * 1000 + 1;
    while (ticks < TICKS)
        continue;
    printf("wrong %d, wrong in handler %d, ticks %d\n", wrong, wrong_in_handler, ticks);
    return wrong != 0 || wrong_in_handler != 0;
}
