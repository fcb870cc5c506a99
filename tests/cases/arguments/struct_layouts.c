// Bit-fields, packed structs, unions, anonymous members and arrays, in DWARF 4 and 5.
// build: {cc} {opt} -g {variant} {src} -o {out}
// variant: dwarf4 -gdwarf-4
// variant: dwarf5 -gdwarf-5
// trace: flip tight straddle either tagged grid named aligned
// call: flip {"f": {"on": true, "level": -3, "mode": "FAST", "wide": 1099511627775}, "n": 1} -> {"on": false, "level": -2}
// call: tight {"p": {"tag": 1, "value": -2, "tail": 3}, "n": 4} -> {"tag": 5, "value": -2, "tail": 3}
// call: straddle {"s": {"low": 5, "all": 18446744073709551614, "high": -1}, "n": 6}
// call: either {"u": {"bits": 1069547520, "real": 1.5}, "d": 2.5} -> {"real": 4.0}
// call: tagged {"t": {"kind": 1, "number": 16, "text": "0x10", "x": 7, "y": 8}}
// call: grid {"g": {"cells": [[1, 2, 3], [4, 5, 6]]}, "row": [7, 8]}
// call: named {"n": {"code": "ab", "full": "wxyz", "path": "/tmp", "bytes": [1, 255]}}
// call: aligned {"g": 7, "w": {"x": 8}, "h": 9}
#include "keep.h"

#include <stdbool.h>

enum mode { SLOW, FAST = 3 };
struct flags {
    bool on : 1;
    int level : 4;
    enum mode mode : 2;
    unsigned : 3;
    unsigned long wide : 40;
};
struct __attribute__((packed)) packet {
    char tag;
    int value;
    short tail;
};
struct __attribute__((packed)) split {
    unsigned char low : 3;
    unsigned long all : 64;
    int high : 5;
};
union word {
    unsigned bits;
    float real;
};
struct variant {
    int kind;
    union {
        long number;
        const char *text;
    };
    struct {
        short x, y;
    };
};
struct board {
    short cells[2][3];
};
struct names {
    char code[8], full[4], path[4096];
    unsigned char bytes[2];
};
struct __attribute__((aligned(32))) wide {
    int x;
};

KEEP struct flags flip(struct flags f, int n)
{
    STAY;
    f.on = !f.on;
    f.level += n;
    return f;
}
KEEP struct packet tight(struct packet p, int n)
{
    STAY;
    p.tag += n;
    return p;
}
KEEP void straddle(struct split s, int n)
{
    USE(s);
    USE(n);
}
KEEP union word either(union word u, double d)
{
    STAY;
    u.real += d;
    return u;
}
KEEP void tagged(const struct variant *t)
{
    USE(t);
}
KEEP void grid(struct board g, int (*row)[2])
{
    USE(g);
    USE(row);
}
KEEP void named(const struct names *n)
{
    USE(n);
}
KEEP int aligned(int a, int b, int c, int d, int e, int f, int g, struct wide w, int h)
{
    STAY;
    return a + b + c + d + e + f + g + w.x + h;
}

int main(void)
{
    flip((struct flags){true, -3, FAST, (1UL << 40) - 1}, 1);
    tight((struct packet){1, -2, 3}, 4);
    straddle((struct split){5, -2UL, -1}, 6);
    either((union word){.real = 1.5f}, 2.5);
    tagged(&(struct variant){1, {16}, {7, 8}});
    grid((struct board){{{1, 2, 3}, {4, 5, 6}}}, &(int[2]){7, 8});
    named(&(struct names){"ab", "wxyz", "/tmp", {1, 255}});
    return aligned(1, 2, 3, 4, 5, 6, 7, (struct wide){8}, 9) != 45;
}
