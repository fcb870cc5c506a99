// A handler throws from instructions all over a traced call, and the caller gets its registers back.
// build: c++ -O2 -g -mno-red-zone -fnon-call-exceptions {src} -o {out}
// trace: named work
// expect: named calls>=10
#include "../case.h"
#include "../single_step.h"

static volatile bool is_armed;

static KEEP long add_letter(const char *name, long x)
{
    return work(x) + name[0];
}

TRACED long named(const char *name, long x)
{
    JUMP_TO(add_letter, name, x);
}

static void throw_if_armed()
{
    if (is_armed)
        throw 7;
}

static KEEP long attempt(int steps)
{
    interrupt_after(steps, throw_if_armed);
    is_armed = true;
    long result = named("a", steps);
    is_armed = false;
    cancel_interrupt();
    return result;
}

int main()
{
    sigset_t trap;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    long (*volatile may_throw)(int) = attempt;
    for (int steps = 1; steps <= 6000; steps += steps < 1200 ? 1 : 61) {
        register long kept __asm__("r15") = steps;
        __asm__ volatile("" : "+r"(kept));
        try {
            CHECK(may_throw(steps) == steps * 1000L + 1 + 'a');
        } catch (int thrown) {
            CHECK(thrown == 7);
            is_armed = false;
            sigprocmask(SIG_UNBLOCK, &trap, nullptr);
        }
        __asm__ volatile("" : "+r"(kept));
        CHECK(kept == steps);
    }
}
