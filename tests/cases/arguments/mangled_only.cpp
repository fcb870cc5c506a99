// A stripped C++ library with no DWARF, where the mangled names are the only source of types.
// build: {cxx} -std=c++17 {opt} -DLIB -shared -fPIC -s {src} -o {dir}/libshop.so
// build: {cxx} -std=c++17 {opt} {src} -o {out} -L{dir} -lshop -Wl,-rpath,{dir}
// trace: libshop.so:shop::*
// call: shop::price {"arg0": -3, "arg1": 2.5, "arg2": "tea", "arg3": true, "arg4": 0.25}
// call: shop::compare {"arg0": "left", "arg1": "right", "arg2": 18446744073709551615}
// call: shop::find {"arg0": "green tea", "arg1": "gree", "arg2": -2}
// call: shop::larger<long> {"arg0": -5, "arg1": 9} -> 9
// call: shop::receipt {"arg0": 3, "arg1": "ada"}
// call: shop::Cart::Cart {"arg0": 10}
// call: shop::Cart::add {"arg0": "milk", "arg1": 2}
// call: shop::Cart::total {"arg0": 0.5, "arg1": -1}
// call: shop::Cart::limit {"arg0": 6, "arg1": 7}
#include <cstdio>
#include <string>
#include <string_view>

namespace shop
{
double price(int count, double each, const char *name, bool taxed, float rate);
int compare(const char *a, const char *b, unsigned long limit);
long find(const std::string &text, std::string_view word, short from);
template <class T> T larger(T a, T b);
std::string receipt(int copies, const char *name);

struct Cart {
    explicit Cart(int items);
    int add(const char *name, unsigned count);
    double total(double each, int extra) const;
    static int limit(int rows, int columns);
    int items;
};

#ifdef LIB
double price(int count, double each, const char *name, bool taxed, float rate)
{
    printf("%d %g %s %d %g\n", count, each, name, taxed, rate);
    return count * each;
}
int compare(const char *a, const char *b, unsigned long limit)
{
    return printf("%s %s %lu\n", a, b, limit);
}
long find(const std::string &text, std::string_view word, short from)
{
    return printf("%s %.*s %d\n", text.c_str(), int(word.size()), word.data(), from);
}
template <class T> T larger(T a, T b)
{
    printf("%ld %ld\n", long(a), long(b));
    return a > b ? a : b;
}
template long larger(long, long);
// The name has no return type, yet the hidden return pointer moves both arguments.
std::string receipt(int copies, const char *name)
{
    printf("%d %s\n", copies, name);
    return name;
}

Cart::Cart(int items) : items(items)
{
    printf("%d\n", items);
}
// add has a this pointer and limit has none; their names look alike.
int Cart::add(const char *name, unsigned count)
{
    printf("%s %u\n", name, count);
    return items += count;
}
int Cart::limit(int rows, int columns)
{
    printf("%d %d\n", rows, columns);
    return rows * columns;
}
double Cart::total(double each, int extra) const
{
    printf("%g %d\n", each, extra);
    return each * (items + extra);
}
#endif
} // namespace shop

#ifndef LIB
int main()
{
    printf("= %g\n", shop::price(-3, 2.5, "tea", true, 0.25f));
    printf("= %d\n", shop::compare("left", "right", -1UL));
    printf("= %ld\n", shop::find("green tea", std::string_view("green", 4), -2));
    printf("= %ld\n", shop::larger(-5L, 9L));
    printf("= %s\n", shop::receipt(3, "ada").c_str());
    shop::Cart cart(10);
    printf("= %d\n", cart.add("milk", 2));
    printf("= %g\n", cart.total(0.5, -1));
    printf("= %d\n", shop::Cart::limit(6, 7));
}
#endif
