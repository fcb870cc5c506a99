// Runs a function in a signal handler after a chosen number of instructions.
#pragma once

#include <signal.h>
#include <ucontext.h>

enum { TRAP_FLAG = 0x100 };

static volatile int steps_left;
static void (*volatile on_last_step)(void);

static void count_step(int number, siginfo_t *info, void *context)
{
    if (--steps_left > 0)
        return;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    on_last_step();
}

// Needs -mno-red-zone.
static inline void interrupt_after(int steps, void (*function)(void))
{
    static struct sigaction action;
    action.sa_sigaction = count_step;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGTRAP, &action, NULL);
    steps_left = steps;
    on_last_step = function;
    __asm__ volatile("pushfq; orq %0, (%%rsp); popfq" : : "i"(TRAP_FLAG) : "memory", "cc");
}

static inline void await_interrupt(void)
{
    while (steps_left > 0)
        continue;
}

static inline void cancel_interrupt(void)
{
    __asm__ volatile("pushfq; andq %0, (%%rsp); popfq" : : "i"(~TRAP_FLAG) : "memory", "cc");
}
