// A base is only declared, and its namesake in another unit has a member far beyond the object.
// build: g++ -g -DOTHER -c {src} -o other.o && g++ -g {src} other.o -o {out}
// trace: take
// call: take {"list": [{"near": 1, "own": 2}]}
#include <initializer_list>

struct Base {
    virtual void key();
    long near = 1;
#ifdef OTHER
    alignas(1 << 20) long far;
#endif
};

#ifdef OTHER
void Base::key()
{
}
#else
struct Derived : Base {
    long own = 2;
};

static void (*volatile unknown)(const void *) = [](const void *) {};

extern "C" void take(std::initializer_list<Derived> list)
{
    unknown(&list);
}

int main()
{
    take({Derived()});
}
#endif
