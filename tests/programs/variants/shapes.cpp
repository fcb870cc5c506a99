// The unit of the traced functions, which knows no derived class.
#include "shapes.h"

Shape::~Shape() = default;

int draw(const Shape &shape)
{
    return shape.id;
}

int notify(const std::function<int(int)> &done)
{
    return done(1);
}

struct Doubler {
    int operator()(int n) const
    {
        return 2 * n;
    }
};

int run_library()
{
    return notify(Doubler());
}
