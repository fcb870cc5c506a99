// A library whose base class has descendants in its other units, and in the program.
#pragma once

#include <functional>

struct Shape {
    int id = 1;
    virtual ~Shape();
};

int draw(const Shape &shape);
int notify(const std::function<int(int)> &done);
int run_library();
Shape *new_circle();
Shape *new_secret();
