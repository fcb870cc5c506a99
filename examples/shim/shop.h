// A small library to trace.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace shop
{
struct Money {
    long cents;
};

struct Item {
    std::string name;
    Money price;
};

class Cart
{
  public:
    void add(const Item &item, int count);
    Money total() const;
    size_t size() const
    {
        return prices.size();
    }

  private:
    std::vector<Money> prices;
};

Money discount(Money price, int percent);
std::ostream &operator<<(std::ostream &out, Money money);
} // namespace shop
