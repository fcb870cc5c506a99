// A handler throws from instructions all over a traced call, and the caller gets its registers back.
// build: c++ -O2 -g -mno-red-zone -fnon-call-exceptions {src} -o {out}
// trace: named work
// expect: named calls>=10
#include "../case.h"
#include "../single_step.h"

static volatile bool is_armed;

static void throw_if_armed()
{
    if (is_armed)
        throw 7;
}

// With a negative x the steps count from here, on the way back through the thunk.
static KEEP long add_letter(const char *name, long x)
{
    long result = work(x) + name[0];
    if (x < 0)
        interrupt_after((int)-x, throw_if_armed);
    return result;
}

TRACED long named(const char *name, long x)
{
    JUMP_TO(add_letter, name, x);
}

static KEEP long attempt(int steps)
{
    if (steps > 0)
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
    for (int steps = -250; steps <= 6000; steps += steps < 300 ? 1 : 61) {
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
