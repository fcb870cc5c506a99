#include "shop.h"

#include <ostream>

namespace shop
{
void Cart::add(const Item &item, int count)
{
    prices.push_back({item.price.cents * count});
}

Money Cart::total() const
{
    Money sum{0};
    for (Money price : prices)
        sum.cents += price.cents;
    return sum;
}

Money discount(Money price, int percent)
{
    return {price.cents * (100 - percent) / 100};
}

std::ostream &operator<<(std::ostream &out, Money money)
{
    return out << '$' << money.cents / 100 << '.' << money.cents / 10 % 10 << money.cents % 10;
}
} // namespace shop
