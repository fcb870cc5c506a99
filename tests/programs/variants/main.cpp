// Hands the library its own classes, and ones that it has never seen.
#include "shapes.h"

struct Star : Shape {
    int points = 5;
};

struct Halver {
    int operator()(int n) const
    {
        return n / 2;
    }
};

int on_done(int n)
{
    return n;
}

int main()
{
    int sum = draw(Shape()) + draw(*new_circle()) + draw(*new_secret()) + draw(Star());
    return sum + run_library() + notify(Halver()) + notify(on_done) != 7;
}
