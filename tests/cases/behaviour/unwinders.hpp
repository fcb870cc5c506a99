// The program of the unwinders cases. A value must survive each throw in a callee-saved register.
#include "../case.h"

#include <cstdio>
#include <stdexcept>

static int cleanups;

struct Guard {
    ~Guard()
    {
        cleanups++;
    }
};

static KEEP int throw_if_odd(int i)
{
    if (i % 2)
        throw std::runtime_error("odd");
    return 0;
}

TRACED int thrower(int i)
{
    JUMP_TO(throw_if_odd, i);
}

TRACED int guarded(int i)
{
    Guard guard;
    return thrower(i);
}

TRACED int catcher(int i)
{
    register long kept asm("r15") = i * 7L;
    asm volatile("" : "+r"(kept));
    try {
        return guarded(i);
    } catch (const std::runtime_error &) {
        asm volatile("" : "+r"(kept));
        return kept == i * 7L;
    }
}

int main()
{
    int caught = 0;
    for (int i = 0; i < 200; i++)
        caught += catcher(i);
    std::printf("caught %d, cleanups %d\n", caught, cleanups);
    return caught != 100 || cleanups != 200;
}
