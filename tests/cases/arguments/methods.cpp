// Constructors, methods, static methods, operators, overloads, templates and references.
// build: {cxx} {opt} -g {src} -o {out}
// trace: geo::Shape::* geo::describe geo::larger* geo::grow
// call: geo::Shape::Shape {"sides": 4, "length": 2.5}
// call: geo::Shape::scale {"factor": 2.0, "unit": "Inch"} -> 5.0
// call: geo::Shape::perimeter {"laps": 3} -> 60.0
// call: geo::Shape::angle_sum {"sides": 5, "unit": "Metre"} -> 540
// call: geo::Shape::operator== {"other": {"sides_": 4, "length_": 5.0}} -> true
// call: geo::Shape::operator() {"from": 1, "to": 3} -> 10.0
// call: geo::describe {"value": -7} -> 1
// call: geo::describe {"value": "seven"} -> 2
// call: geo::larger<int> {"a": -3, "b": 2} -> 2
// call: geo::larger<double> {"a": 1.5, "b": -2.5} -> 1.5
// call: geo::grow {"size": {"w": 3, "h": 4}, "by": {"w": 1, "h": 2}} -> {"w": 4, "h": 6}
#include <cstdio>

#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa))
#endif

namespace geo
{
enum class Unit : signed char { Metre = 1, Inch = -2 };
struct Size {
    int w, h;
};

class Shape
{
  public:
    Shape(int sides, double length);
    double scale(double factor, Unit unit);
    double perimeter(int laps) const;
    static int angle_sum(int sides, Unit unit);
    bool operator==(const Shape &other) const;
    double operator()(int from, int to) const;

  private:
    int sides_;
    double length_;
};

KEEP Shape::Shape(int sides, double length) : sides_(sides), length_(length)
{
    printf("%d %g\n", sides, length);
}
KEEP double Shape::scale(double factor, Unit unit)
{
    printf("%g %d\n", factor, int(unit));
    return length_ *= factor;
}
KEEP double Shape::perimeter(int laps) const
{
    printf("%d\n", laps);
    return laps * sides_ * length_;
}
KEEP int Shape::angle_sum(int sides, Unit unit)
{
    printf("%d %d\n", sides, int(unit));
    return (sides - 2) * 180;
}
KEEP bool Shape::operator==(const Shape &other) const
{
    printf("%g\n", other.length_);
    return sides_ == other.sides_;
}
KEEP double Shape::operator()(int from, int to) const
{
    printf("%d %d\n", from, to);
    return (to - from) * length_;
}

KEEP int describe(int value)
{
    printf("%d\n", value);
    return 1;
}
KEEP int describe(const char *value)
{
    printf("[%s]\n", value);
    return 2;
}
template <class T> KEEP T larger(T a, T b)
{
    printf("%g %g\n", double(a), double(b));
    return a > b ? a : b;
}
KEEP Size &grow(Size &size, Size &&by)
{
    printf("%d %d %d %d\n", size.w, size.h, by.w, by.h);
    return size = {size.w + by.w, size.h + by.h};
}
} // namespace geo

int main()
{
    geo::Shape square(4, 2.5);
    geo::Size size{3, 4};
    printf("= %g\n", square.scale(2, geo::Unit::Inch));
    printf("= %g\n", square.perimeter(3));
    printf("= %d\n", geo::Shape::angle_sum(5, geo::Unit::Metre));
    printf("= %d\n", square == square);
    printf("= %g\n", square(1, 3));
    printf("= %d\n", geo::describe(-7));
    printf("= %d\n", geo::describe("seven"));
    printf("= %d\n", geo::larger(-3, 2));
    printf("= %g\n", geo::larger(1.5, -2.5));
    printf("= %d\n", geo::grow(size, {1, 2}).h);
}
