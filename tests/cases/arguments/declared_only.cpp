// Classes that the unit of a function only declares, and another unit, or none, describes.
// build: {cxx} -std=c++17 {opt} -g -DCALLEE -c {src} -o callee.o
// build: {cxx} -std=c++17 {opt} -g -DOWNER -c {src} -o owner.o
// build: {cxx} -std=c++17 {opt} {src} callee.o owner.o -o {out}
// trace: area total
// call: area {"by_reference": {"side": 3}, "by_value": {"side": 3}, "n": 2} -> 18
// call: total {"v": [1, 2], "name": "ab", "extra": 4} -> 8
#include "keep.h"

#include <optional>
#include <string>
#include <vector>

struct Square {
    Square(int side);
    virtual ~Square();
    int side;
};
int area(const Square &by_reference, Square by_value, int n);
long total(const std::vector<int> &v, const std::string *name, const std::optional<int> &extra);

#if defined(CALLEE)
KEEP int area(const Square &by_reference, Square by_value, int n)
{
    return by_reference.side * by_value.side * n;
}
KEEP long total(const std::vector<int> &v, const std::string *name, const std::optional<int> &extra)
{
    return v.size() + name->size() + *extra;
}
#elif defined(OWNER)
Square::Square(int side) : side(side)
{
}
Square::~Square()
{
}
#else
int main()
{
    Square square(3);
    std::string name = "ab";
    return area(square, square, 2) != 18 || total({1, 2}, &name, 4) != 8;
}
#endif
