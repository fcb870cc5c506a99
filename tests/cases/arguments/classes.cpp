// Base classes, invisible references, virtual bases, packs and pointers to members.
// build: {cxx} -std=c++17 {opt} -g {variant} {src} -o {out}
// variant: plain -gdwarf-5
// variant: type-units -gdwarf-4 -fdebug-types-section
// trace: derived hidden owned copied defaulted pinned holder virtuals tag sum* member Left::Left Counter::*
// call: derived {"d": {"id": 1, "weight": 2.5, "extra": 3}, "n": 4}
// call: hidden {"s": {"Base::id": 1, "id": 2}}
// call: owned {"o": {"fd": 5}, "n": 6} -> {"fd": 11}
// call: copied {"c": {"x": 0.5}, "d": 1.5}
// call: defaulted {"p": {"x": 7}, "n": 8} -> {"x": 15}
// call: pinned {"p": {"x": 9}, "n": 10}
// call: holder {"h": {"inner": [{"fd": 11}]}, "n": 12}
// call: virtuals {"v": {"x": 13}, "n": 14}
// call: tag {"arg0": {}, "n": 15}
// call: sum<double> {"first": 16} -> 33.5
// call: member {"field": 0, "n": 18}
// call: Left::Left {"left": 19}
// call: Counter::add {"this": {"count": 20}, "by": 1} -> 21
#include "keep.h"

struct Base {
    int id;
};
struct Weighted {
    float weight;
};
struct Derived : Base, Weighted {
    int extra;
};
struct Shadow : Base {
    int id;
};
struct Owner {
    int fd;
    ~Owner()
    {
        USE(fd);
    }
};
struct Copied {
    double x;
    Copied(double x) : x(x)
    {
    }
    Copied(const Copied &other) : x(other.x)
    {
    }
};
struct Plain {
    long x;
    Plain(long x) : x(x)
    {
    }
    Plain(const Plain &) = default;
    ~Plain() = default;
};
struct Pinned {
    int x;
    Pinned(int x) : x(x)
    {
    }
    Pinned(const Pinned &) = delete;
};
struct Holder {
    Owner inner[1];
};
struct Virtual {
    int x = 13;
    virtual void run()
    {
    }
};
struct Tag {
};
struct Left : virtual Base {
    int left;
    Left(int left);
};
struct Bottom : Left {
    Bottom(int n) : Left(n)
    {
    }
};
struct Counter {
    int count;
    int add(int by);
};

KEEP void derived(Derived d, int n)
{
    USE(d);
    USE(n);
}
KEEP void hidden(const Shadow &s)
{
    USE(s);
}
KEEP Owner owned(Owner o, int n)
{
    STAY;
    return {o.fd + n};
}
KEEP void copied(Copied c, double d)
{
    USE(c);
    USE(d);
}
KEEP Plain defaulted(Plain p, int n)
{
    STAY;
    return p.x + n;
}
KEEP void pinned(Pinned p, int n)
{
    USE(p);
    USE(n);
}
KEEP void holder(Holder h, int n)
{
    USE(h);
    USE(n);
}
KEEP void virtuals(Virtual v, int n)
{
    USE(v);
    USE(n);
}
KEEP void tag(Tag, int n)
{
    USE(n);
}
template <class... More> KEEP double sum(int first, More... more)
{
    return (first + ... + more);
}
KEEP void member(int Base::*field, int (Counter::*method)(int), int n)
{
    USE(field);
    USE(method);
    USE(n);
}
__attribute__((weak)) Left::Left(int left) : left(left)
{
    STAY;
}
KEEP int Counter::add(int by)
{
    STAY;
    return count += by;
}

int main()
{
    derived({{1}, {2.5}, 3}, 4);
    hidden({{1}, 2});
    owned({5}, 6);
    copied(0.5, 1.5);
    defaulted(7, 8);
    pinned({9}, 10);
    holder({{{11}}}, 12);
    virtuals({}, 14);
    tag({}, 15);
    sum(16, 17.5);
    member(&Base::id, &Counter::add, 18);
    volatile int nineteen = 19;
    Bottom bottom(nineteen);
    return Counter{20}.add(1) != 21 || bottom.left != 19;
}
