// Unnamed bit-fields and packing, which DWARF leaves out, and a vector too wide for SSE.
// build: {cc} {opt} -g -w {src} -o {out}
// trace: trailing zero_width tucked whole_width shifted wide
// call: trailing {"s": {"a": 1.5}, "n": 2, "d": 0.25} -> {"a": 3.75}
// call: zero_width {"s": {"a": 1.5, "b": 4.0}, "n": 2} -> {"a": 3.5, "b": 6.0}
// call: tucked {"s": {"a": 1.5, "b": 4.0}, "n": 2} -> {"a": 3.5, "b": 6.0}
// call: whole_width {"s": {"c": 1, "x": 70000}, "n": 2} -> {"c": 3, "x": 70002}
// call: shifted {"first": {"v": [1, 2, 3]}, "s": {"x": 2.5}, "n": 2} -> 7
// call: wide {"v": [1, 2, 3, 4], "n": 2} -> 6
#include "keep.h"

struct trailing {
    float a;
    int : 32;
};

struct zero_width {
    float a;
    long : 0;
    float b;
};

struct tucked {
    float a;
    int : 8;
    double b;
};

struct __attribute__((packed)) whole_width {
    char c;
    int x : 32;
};

struct three {
    long v[3];
};

struct __attribute__((packed)) shifted {
    long double x;
};

typedef long four __attribute__((vector_size(32)));

KEEP struct trailing trailing(struct trailing s, int n, double d)
{
    return (struct trailing){s.a + n + d};
}

KEEP struct zero_width zero_width(struct zero_width s, int n)
{
    return (struct zero_width){s.a + n, s.b + n};
}

KEEP struct tucked tucked(struct tucked s, int n)
{
    return (struct tucked){s.a + n, s.b + n};
}

KEEP struct whole_width whole_width(struct whole_width s, int n)
{
    return (struct whole_width){s.c + n, s.x + n};
}

KEEP long shifted(struct three first, struct shifted s, int n)
{
    USE(first);
    return first.v[2] + s.x + n;
}

KEEP long wide(four v, int n)
{
    USE(v);
    return v[3] + n;
}

int main(void)
{
    static volatile int two = 2;
    struct trailing a = trailing((struct trailing){1.5f}, two, 0.25);
    struct zero_width b = zero_width((struct zero_width){1.5f, 4}, two);
    struct tucked c = tucked((struct tucked){1.5f, 4}, two);
    struct whole_width d = whole_width((struct whole_width){1, 70000}, two);
    return a.a + b.a + b.b + c.a + c.b + d.c + d.x != 70027.75 ||
           shifted((struct three){{1, 2, 3}}, (struct shifted){2.5}, two) != 7 ||
           wide((four){1, 2, 3, 4}, two) != 6;
}
