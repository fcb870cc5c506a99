// A derived class that only this unit describes. With SECRET, it is built without DWARF.
#include "shapes.h"

#ifdef SECRET
#define Circle Secret
#define new_circle new_secret
#endif

struct Circle : Shape {
    int r = 2;
};

Shape *new_circle()
{
    static Circle unit;
    return &unit;
}
