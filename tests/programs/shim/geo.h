#pragma once

#include <string>

namespace geo
{
struct Size {
    int width, height;
};

struct Label {
    std::string text;
};

class Shape
{
  public:
    explicit Shape(int sides);
    int grow(int by);
    double area(double unit) const;

  private:
    int sides;
};

int scale(int x);
double scale(double x);
template <class T> T larger(T a, T b);
size_t length(const std::string &text);
std::string shout(std::string text);
int area(Size size);
Label rename(Label label, int number);
void refuse(int code);
} // namespace geo
