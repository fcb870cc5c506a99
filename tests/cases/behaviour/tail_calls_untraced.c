// Tail calls of every form into code that is not traced still give the callee's result.
// build: {variant} -g {src} -o {out}
// variant: lazy gcc -O2 -Wl,-z,lazy
// variant: now gcc -O2 -Wl,-z,now -fcf-protection=full
// variant: no-plt clang -O2 -fno-plt
// variant: small clang -Os -fno-pie -no-pie
// variant: static gcc -O2 -static
// variant: retpolines gcc -O2 -fcf-protection=none -mindirect-branch=thunk -mfunction-return=thunk
// trace: direct conditional pointer twice member library variadic many
// expect: conditional calls=2 returns=2
// call: direct {"x": 1} -> 2001
// call: conditional {"x": 0} -> 1
// call: conditional {"x": 5} -> 7
// call: pointer {"x": 3} -> 3001
// call: twice {"x": 4} -> 5001
// call: member {"x": 6} -> 6001
// call: library {"text": "42"} -> 42
// call: variadic {"x": 12345} -> 5
// call: many {"h": 8} -> 36
#include "../case.h"

struct operations {
    long unused, (*run)(long);
};

TRACED long direct(long x)
{
    return work(x * 2);
}

TRACED long conditional(long x)
{
    return x ? 7 : work(x);
}

TRACED long pointer(long x)
{
    JUMP_TO(work, x);
}

static KEEP long relay(long x)
{
    JUMP_TO(work, x + 1);
}

TRACED long twice(long x)
{
    JUMP_TO(relay, x);
}

TRACED long member(long x, const struct operations *operations)
{
    return operations->run(x);
}

TRACED long library(const char *text)
{
    return strtol(text, NULL, 10);
}

TRACED int variadic(long x)
{
    return printf("%ld", x);
}

static KEEP long sum(long a, long b, long c, long d, long e, long f, long g, long h)
{
    return a + b + c + d + e + f + g + h;
}

TRACED long many(long a, long b, long c, long d, long e, long f, long g, long h)
{
    JUMP_TO(sum, a, b, c, d, e, f, g, h);
}

int main(void)
{
    static struct operations operations = {.run = work};
    static volatile long zero;
    CHECK(direct(zero + 1) == 2001);
    CHECK(conditional(zero) == 1 && conditional(zero + 5) == 7);
    CHECK(pointer(zero + 3) == 3001);
    CHECK(twice(zero + 4) == 5001);
    CHECK(member(zero + 6, &operations) == 6001);
    CHECK(library("42") == 42);
    CHECK(variadic(zero + 12345) == 5);
    CHECK(many(1, 2, 3, 4, 5, 6, 7, zero + 8) == 36);
}
