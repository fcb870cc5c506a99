// With LIBRARY, a C++ library; else a program that uses all of it.
#include "geo.h"

#include <cstdio>
#include <stdexcept>

#ifdef LIBRARY
namespace geo
{
Shape::Shape(int count) : sides(count)
{
}
int Shape::grow(int by)
{
    return sides += by;
}
double Shape::area(double unit) const
{
    return sides * unit;
}
int scale(int x)
{
    return x * 2;
}
double scale(double x)
{
    return x * 3;
}
template <class T> T larger(T a, T b)
{
    return a > b ? a : b;
}
template long larger(long, long);
size_t length(const std::string &text)
{
    return text.size();
}
std::string shout(std::string text)
{
    return text + "!";
}
int area(Size size)
{
    return size.width * size.height;
}
Label rename(Label label, int number)
{
    return {label.text + std::to_string(number)};
}
void refuse(int code)
{
    throw std::runtime_error(std::to_string(scale(code)));
}
} // namespace geo
#else
int main()
{
    geo::Shape shape(3);
    printf("%d\n", shape.grow(2));
    printf("%g\n", shape.area(0.5));
    printf("%d\n", geo::scale(4));
    printf("%g\n", geo::scale(1.5));
    printf("%ld\n", geo::larger(7L, 9L));
    printf("%zu\n", geo::length("a text too long for the object itself"));
    puts(geo::shout("hey").c_str());
    printf("%d\n", geo::area({6, 7}));
    puts(geo::rename({"door"}, 5).text.c_str());
    try {
        geo::refuse(21);
    } catch (const std::runtime_error &error) {
        puts(error.what());
    }
}
#endif
