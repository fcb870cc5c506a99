// Functions that the compiler copies into their callers. Each argument follows from the round, so a
// test can tell a wrong value.
#include "net/wire.h"

#define TRACED __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

volatile long sink;
volatile int rounds = 3;

// It changes its parameter before it has any code.
INLINE void bump(long amount, const long round)
{
    amount += 1000;
    sink = amount;
    sink = round;
}

inline __attribute__((always_inline)) void both(long n)
{
    sink = n * 7;
}
extern void both(long n);
static void (*volatile call_both)(long) = both;

TRACED void leaf(long n)
{
    bump(n, n);
    both(n);
}

TRACED void outer(long n)
{
    sink = 0;
    bump(n + 100, n);
    leaf(n);
    call_both(n + 20);
    wire_mark(n);
}

// Its loop starts where it does.
INLINE void drain(volatile int *left)
{
    do
        sink = 1;
    while (--*left);
}

int main(void)
{
    for (int i = 0; i < rounds; i++)
        outer(i);
    drain(&rounds);
    return wire_send(1) != 2;
}
