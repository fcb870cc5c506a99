// The program handles its own SIGSEGV and SIGTRAP, raised by a function's first instruction.
// build: cc -O2 -g -fcf-protection=none {src} -o {out}
// trace: load breakpoint unprotect
// expect: load calls=100 returns=100
// expect: breakpoint calls=100 returns=100
// expect: unprotect calls=100 returns=100
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

static long *page;
static volatile sig_atomic_t faults, traps;

__attribute__((noipa)) long load(const long *address)
{
    return *address * 1000 + 1;
}

__attribute__((noipa)) long breakpoint(long x)
{
    __asm__ volatile("int3" : "+D"(x));
    return x * 1000 + 2;
}

__attribute__((noipa)) int unprotect(void *address)
{
    return mprotect(address, 4096, PROT_READ) == 0 && address == page;
}

static void on_signal(int signal_number, siginfo_t *info, void *context)
{
    (void)context;
    if (signal_number == SIGSEGV)
        faults += unprotect(info->si_addr);
    else
        traps++;
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, old;
    int wrong = 0;
    sigaction(SIGSEGV, &action, &old);
    wrong += old.sa_handler != SIG_DFL;
    sigaction(SIGTRAP, &action, &old);
    wrong += old.sa_handler != SIG_DFL;

    page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 7;
    for (long i = 0; i < 100; i++) {
        mprotect(page, 4096, PROT_NONE);
        wrong += load(page) != 7001;
        wrong += breakpoint(i) != i * 1000 + 2;
    }
    printf("wrong %d, faults %d, traps %d\n", wrong, faults, traps);
    return wrong != 0 || faults != 100 || traps != 100;
}
