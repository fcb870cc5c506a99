// Nested containers in libstdc++, with its older string, and in libc++.
// build: {variant} -std=c++20 -g {src} -o {out}
// variant: gcc g++ -O2
// variant: old-string g++ -O0 -D_GLIBCXX_USE_CXX11_ABI=0
// variant: clang clang++ -O0
// variant: libc++ clang++ -O2 -stdlib=libc++
// trace: words maybe team fixed shared bits
// call: words {"list": ["one", "a string too long to be kept inside"], "view": "two"} -> "one"
// call: maybe {"name": "ada", "none": null, "n": 3}
// call: team {"t": {"name": "red", "scores": [[1, 2], []], "best": {"x": 1, "y": 2}}}
// call: fixed {"pair": [4, 5], "points": [{"x": 6, "y": 7}], "list": [8, 9]}
// call: shared {"p": {"x": 8, "y": 9}, "u": "text"}
// call: bits {"n": 10}
#include "keep.h"

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

struct Point {
    int x, y;
};
struct Team {
    std::string name;
    std::vector<std::vector<int>> scores;
    std::optional<Point> best;
};

KEEP std::string words(const std::vector<std::string> &list, std::string_view view)
{
    USE(view);
    return list[0];
}
KEEP void maybe(std::optional<std::string> name, std::optional<long> none, int n)
{
    USE(name);
    USE(none);
    USE(n);
}
KEEP void team(const Team &t)
{
    USE(t);
}
KEEP void fixed(std::span<int, 2> pair, std::array<Point, 1> points,
                std::initializer_list<int> list)
{
    USE(pair);
    USE(points);
    USE(list);
}
KEEP void shared(const std::shared_ptr<Point> &p, std::unique_ptr<std::string> u)
{
    USE(p);
    USE(u);
}
KEEP void bits(std::vector<bool> flags, int n)
{
    USE(flags);
    USE(n);
}

int main()
{
    int pair[] = {4, 5};
    words({"one", "a string too long to be kept inside"}, "two");
    maybe("ada", std::nullopt, 3);
    team({"red", {{1, 2}, {}}, Point{1, 2}});
    fixed(pair, {{{6, 7}}}, {8, 9});
    shared(std::make_shared<Point>(Point{8, 9}), std::make_unique<std::string>("text"));
    bits({true, false}, 10);
}
