// std::variant, std::function and the classes behind base pointers, in libstdc++ and libc++.
// build: {variant} -std=c++17 -g {src} -o {out}
// variant: gcc-O2 g++ -O2
// variant: libc++ clang++ -O0 -stdlib=libc++
// trace: hold pass nest call draw own draw_all visit label bottom Shape::Shape Circle::area
// call: hold {"v": null}
// call: hold {"v": 7}
// call: hold {"v": 2.5}
// call: hold {"v": "a string too long to be kept inside"}
// call: hold {"v": {"x": 1, "y": 2}}
// call: hold {"v": null}
// call: pass {"v": 3, "n": 4} -> 1.5
// call: pass {"v": 0.25, "n": 5} -> 5
// call: nest {"all": [1, "two", {"x": 3, "y": 4}]}
// call: call {"done": null}
// call: call {"n": 1}
// call: call {"done": "Tally"}
// call: call {"n": 3}
// call: call {"n": 4}
// call: Shape::Shape {"id": 1}
// call: draw {"shape": {"id": 1}}
// call: Shape::Shape {"id": 2}
// call: Shape::Shape {"id": 3}
// call: Shape::Shape {"id": 4}
// call: draw {"shape": {"id": 1, "r": 2}}
// call: draw {"shape": {"id": 2, "side": 3, "text": "two"}}
// call: draw {"shape": {"id": 3, "r": 4, "hole": 1}}
// call: draw {"shape": {"id": 4, "Box<long>::id": "box", "r": 6}}
// call: draw {"shape": null}
// call: Circle::area {"this": {"id": 3, "r": 4, "hole": 1}} -> 48
// call: label {"named": {"id": 2, "side": 3, "text": "two"}}
// call: Shape::Shape {"id": 5}
// call: own {"shape": {"id": 5, "r": 9}}
// call: draw_all {"shapes": [{"id": 1, "r": 2}, {"id": 2, "side": 3}], "n": 2}
// call: visit {}
// call: bottom {"top": {"top": 1}}
// call: bottom {"top": {"top": 1, "left": 2, "right": 3, "low": 4}}
// call: bottom {"top": {"top": 1, "left": 2}}
// call: bottom {"top": {"top": 1, "left": 2}}
#include "keep.h"

#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

struct Point {
    int x, y;
};
struct Fragile {
    Fragile() = default;
    Fragile(const Fragile &)
    {
        throw 1;
    }
};
using Value = std::variant<std::monostate, int, double, std::string, Point, Fragile>;

struct Shape {
    int id;
    Shape(int id);
    virtual ~Shape() = default;
    virtual int area() const
    {
        return 0;
    }
};
struct Circle : Shape {
    int r;
    Circle(int id, int r) : Shape(id), r(r)
    {
    }
    int area() const override;
};
struct Named {
    const char *text = "two";
    virtual void rename()
    {
    }
};
struct Square : Named, Shape {
    int side = 3;
    Square() : Shape(2)
    {
    }
};
namespace
{
struct Ring : Circle {
    int hole = 1;
    Ring() : Circle(3, 4)
    {
    }
};
} // namespace
template <class T> struct Box : Shape {
    const char *id = "box";
    T r = 6;
    Box() : Shape(4)
    {
    }
};

struct Top {
    int top = 1;
    virtual ~Top() = default;
    KEEP virtual void touch() const
    {
        STAY;
    }
};
struct Left : virtual Top {
    int left = 2;
    Left();
};
struct Right : virtual Top {
    int right = 3;
};
struct Low : Left, Right {
    int low = 4;
};

namespace app
{
KEEP void on_done(int n)
{
    USE(n);
}
KEEP void add(int a, int b)
{
    USE(a);
    USE(b);
}
} // namespace app
struct Tally {
    void operator()(int) const
    {
    }
};

#define TAKES(name, parameter)                                                                     \
    KEEP void name                                                                                 \
    {                                                                                              \
        USE(parameter);                                                                            \
    }
TAKES(hold(const Value &v), v)
TAKES(nest(const std::vector<Value> &all), all)
TAKES(draw(const Shape *shape), shape)
TAKES(own(const std::unique_ptr<Shape> &shape), shape)
TAKES(visit(const std::vector<Shape *> &shapes), shapes)
TAKES(label(Named &named), named)

KEEP void bottom(const Top &top)
{
    top.touch();
}

KEEP std::variant<int, float> pass(std::variant<int, float> v, int n)
{
    USE(v);
    if (v.index())
        return n;
    return 1.5F;
}
KEEP void call(const std::function<void(int)> &done, int n)
{
    USE(done);
    USE(n);
}
KEEP void draw_all(const std::vector<std::shared_ptr<Shape>> &shapes, int n)
{
    USE(shapes);
    USE(n);
}
__attribute__((weak, noinline)) Shape::Shape(int id) : id(id)
{
    if (id == 1)
        draw(this);
}
KEEP int Circle::area() const
{
    STAY;
    return 3 * r * r;
}
Left::Left()
{
    bottom(*this);
}

int main()
{
    Value value;
    hold(value);
    hold(7);
    hold(2.5);
    hold("a string too long to be kept inside");
    hold(Point{1, 2});
    try {
        Fragile fragile;
        value.emplace<Fragile>(fragile);
    } catch (int) {
        hold(value);
    }
    pass(3, 4);
    pass(0.25F, 5);
    nest({1, "two", Point{3, 4}});

    call(nullptr, 0);
    call(app::on_done, 1);
    call(Tally(), 2);
    call([&value](int n) { value = n; }, 3);
    call(std::bind(app::add, 1, std::placeholders::_1), 4);

    Circle circle(1, 2);
    Square square;
    Ring ring;
    Box<long> box;
    draw(&circle);
    draw(&square);
    draw(&ring);
    draw(&box);
    draw(nullptr);
    int area = ring.area();
    label(square);
    own(std::make_unique<Circle>(5, 9));
    auto keep = [](Shape *) {};
    draw_all({std::shared_ptr<Shape>(&circle, keep), std::shared_ptr<Shape>(&square, keep)}, 2);
    visit({&ring, nullptr});

    bottom(Low());
    bottom(Left());
    return area != 48;
}
