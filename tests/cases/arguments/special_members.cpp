// Classes whose special members decide how they are passed, in ways that gcc's DWARF may not show.
// build: {cxx} {opt} -std=c++17 -g -w {src} -o {out}
// trace: make<*> fresh<*> take<*>
// call: make<Defaults> {"a": 4, "b": 5} -> {"v": 9}
// call: fresh<Defaults> {} -> {"v": 7}
// call: take<Defaults> {"t": {"v": 7}, "after": 2} -> 9
// call: make<LooksLike> {"a": 4, "b": 5} -> {"v": 9}
// call: fresh<LooksLike> {} -> {"v": 7}
// call: take<LooksLike> {"t": {"v": 7}, "after": 2} -> 9
// call: make<Templated> {"a": 4, "b": 5} -> {"v": 9}
// call: fresh<Templated> {} -> {"v": 7}
// call: take<Templated> {"t": {"v": 7}, "after": 2} -> 9
// call: make<MoveOnly> {"a": 4, "b": 5} -> {"v": 9}
// call: fresh<MoveOnly> {} -> {"v": 7}
// call: take<MoveOnly> {"t": {"v": 7}, "after": 2} -> 9
// call: make<Undeclared> {"a": 4, "b": 5} -> {"v": 9}
// call: fresh<Undeclared> {} -> {"v": 7}
// call: take<Undeclared> {"t": {"v": 7}, "after": 2} -> 9
// call: make<Late> {"a": 4, "b": 5} -> {"v": 9}
// call: fresh<Late> {} -> {"v": 7}
// call: take<Late> {"t": {"v": 7}, "after": 2} -> 9
// call: make<Hidden> {"a": 4, "b": 5} -> {"v": 9}
// call: fresh<Hidden> {} -> {"v": 7}
// call: take<Hidden> {"t": {"v": 7}, "after": 2} -> 9
// call: make<Derived> {"a": 4, "b": 5} -> {"v": 9}
// call: fresh<Derived> {} -> {"v": 7}
// call: take<Derived> {"t": {"v": 7}, "after": 2} -> 9
// call: make<Holder> {"a": 4, "b": 5} -> {"m": [{"v": 9}]}
// call: fresh<Holder> {} -> {"m": [{"v": 7}]}
// call: take<Holder> {"t": {"m": [{"v": 7}]}, "after": 2} -> 9
// call: make<Alike> {"a": 4, "b": 5} -> {"v": 9}
// call: fresh<Alike> {} -> {"v": 7}
// call: take<Alike> {"t": {"v": 7}, "after": 2} -> 9
// call: make<Relocatable> {"a": 4, "b": 5} -> {"v": 9}
// call: fresh<Relocatable> {} -> {"v": 7}
// call: take<Relocatable> {"t": {"v": 7}, "after": 2} -> 9
#include "keep.h"

struct Defaults {
    int v;
    Defaults(int n) : v(n)
    {
    }
    Defaults(const Defaults &other, int more = 0) : v(other.v + more)
    {
    }
};

struct LooksLike {
    int v;
    LooksLike(int n) : v(n)
    {
    }
    LooksLike(const LooksLike &other, int more) : v(other.v + more)
    {
    }
};

struct Templated {
    int v;
    Templated(int n) : v(n)
    {
    }
    template <typename T> Templated(const T &other, int more = 0) : v(other.v + more)
    {
    }
};

struct MoveOnly {
    int v;
    MoveOnly(int n) : v(n)
    {
    }
    MoveOnly(MoveOnly &&) = default;
};

// Its destructor leaves it no move constructor, and its base no copy constructor.
struct Undeclared : MoveOnly {
    using MoveOnly::MoveOnly;
    ~Undeclared() = default;
};

struct Late {
    int v;
    Late(int n) : v(n)
    {
    }
    Late(const Late &);
};
Late::Late(const Late &) = default;

struct Hidden {
    int v;
    Hidden(int n) : v(n)
    {
    }
    Hidden(const Hidden &) = default;

  private:
    Hidden(const volatile Hidden &other) : v(other.v)
    {
    }
};

struct Derived : Defaults {
    using Defaults::Defaults;
};

struct Holder {
    Defaults m[1];
};

struct Alike : LooksLike {
    using LooksLike::LooksLike;
};

struct __attribute__((trivial_abi)) Relocatable {
    int v;
    Relocatable(int n) : v(n)
    {
    }
    Relocatable(const Relocatable &other) : v(other.v)
    {
    }
};

static volatile int zero;

template <typename T> KEEP T make(int a, int b)
{
    return T{a + b};
}

template <typename T> KEEP T fresh()
{
    return T{zero + 7};
}

template <typename T> KEEP int take(T t, int after)
{
    return *reinterpret_cast<int *>(&t) + after;
}

template <typename T> static bool check()
{
    T made = make<T>(zero + 4, zero + 5);
    USE(made);
    return take<T>(fresh<T>(), zero + 2) == 9;
}

int main()
{
    return !(check<Defaults>() && check<LooksLike>() && check<Templated>() && check<MoveOnly>() &&
             check<Undeclared>() && check<Late>() && check<Hidden>() && check<Derived>() &&
             check<Holder>() && check<Alike>() && check<Relocatable>());
}
