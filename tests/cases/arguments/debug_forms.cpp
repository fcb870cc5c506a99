// One program, with its DWARF rearranged by link-time optimisation, by dwz, or by splitting.
// build: build() { "$@" -g -DOTHER -c {src} -o a.o && "$@" -g -c {src} -o b.o && "$@" -g a.o b.o -o {out}; }; {variant}
// variant: lto-gcc build g++ -O2 -flto
// variant: lto-clang build clang++ -O2 -flto
// variant: dwz build g++ -O2 && dwz {out}
// variant: dwz-shared build g++ -O0 && cp {out} twin && dwz -m {dir}/common.debug {out} twin
// variant: split4-gcc build g++ -O2 -gdwarf-4 -gsplit-dwarf
// variant: split4-clang build clang++ -O2 -gdwarf-4 -gsplit-dwarf
// variant: type-units5 build g++ -O2 -gdwarf-5 -fdebug-types-section
// trace: geo::move geo::label
// call: geo::move {"p": {"x": 1, "y": 2.5}, "by": {"steps": 3}} -> {"x": 4, "y": 5.5}
// call: geo::label {"mode": "WRITE", "p": {"x": 4, "y": 5.5}, "name": "log"} -> "og"
#include "keep.h"

namespace geo
{
struct Point {
    int x;
    double y;
};
struct Walk {
    short steps;
    ~Walk()
    {
        USE(steps);
    }
};
enum class Mode { READ, WRITE };
Point move(Point p, Walk by);
const char *label(Mode mode, const Point *p, const char *name);

#ifdef OTHER
KEEP Point move(Point p, Walk by)
{
    return {p.x + by.steps, p.y + by.steps};
}
#else
KEEP const char *label(Mode mode, const Point *p, const char *name)
{
    USE(p);
    return name + int(mode);
}
#endif
} // namespace geo

#ifndef OTHER
int main()
{
    geo::Point p = geo::move({1, 2.5}, {3});
    return *geo::label(geo::Mode::WRITE, &p, "log") != 'o';
}
#endif
