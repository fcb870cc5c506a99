// One call of each kind of C++ name.
#include <cstdio>
#include <string>
#include <vector>

#define KEEP __attribute__((noipa))

namespace geo
{
struct Named {
    virtual int name()
    {
        return 0;
    }
};
struct Sized {
    virtual int size(int unit)
    {
        return unit;
    }
};
struct Shape : Named, Sized {
    int sides = 4;
    KEEP int size(int unit) override
    {
        return sides * unit;
    }
    KEEP int side(int index)
    {
        return index;
    }
    KEEP int side(int index) const
    {
        return -index;
    }
    KEEP int corners(unsigned limit) const
    {
        return sides < int(limit);
    }
    KEEP int operator*() const
    {
        return sides;
    }
    KEEP int operator*(int by) const
    {
        return sides * by;
    }
    KEEP int operator[](int index) const
    {
        return index;
    }
    KEEP int operator()(int a, int b) const
    {
        return a + b;
    }
    KEEP bool operator<(const Shape &other) const
    {
        return sides < other.sides;
    }
    KEEP operator bool() const
    {
        return sides;
    }
};
KEEP int describe(int value)
{
    return value;
}
KEEP int describe(const char *text)
{
    return *text;
}
KEEP int describe(char *text)
{
    return *text;
}
KEEP int describe(const std::string &text, size_t from)
{
    return text[from];
}
KEEP int describe(const std::vector<int> &numbers)
{
    return numbers[0];
}
KEEP std::string label()
{
    return "square";
}
template <class T> KEEP T larger(T a, T b)
{
    return a > b ? a : b;
}
namespace
{
KEEP int hidden()
{
    return 1;
}
} // namespace
} // namespace geo

int main()
{
    geo::Shape shape;
    const geo::Shape &fixed = shape;
    geo::Sized *volatile sized = &shape;
    char text[] = "text";
    int sum = sized->size(2) + shape.side(1) + fixed.side(2) + fixed.corners(5);
    sum += *shape + shape * 2 + shape[1] + shape(1, 2) + (shape < shape) + bool(shape);
    sum += geo::describe(1) + geo::describe("a") + geo::describe(text);
    sum += geo::describe(geo::label(), 1) + geo::describe(std::vector<int>{7});
    sum += geo::larger(1, 2) + int(geo::larger(1.5, 2.5)) + geo::hidden();
    std::printf("%d\n", sum);
}
