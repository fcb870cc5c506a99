#include "shop.h"

#define KEEP __attribute__((noipa))

namespace shop
{
KEEP Price quote(Price base, Size size)
{
    return {base.cents * int(size), base.rate};
}
KEEP int quote(const std::string &item, int count)
{
    return item.size() * count;
}
KEEP int Cart::hide(int secret) noexcept
{
    return items + secret;
}
Cart::Cart(int items) : items(items)
{
}
KEEP int Cart::limit(int rows, int columns)
{
    return rows * columns;
}
KEEP std::string Cart::name(const char *prefix) const
{
    return prefix + std::to_string(items);
}
KEEP int Cart::operator[](int index)
{
    return hide(index);
}
} // namespace shop

int main()
{
    shop::Cart cart(3);
    shop::quote({5, 0.5}, shop::Size::Large);
    shop::quote("tea", 2);
    shop::Cart::limit(6, 7);
    cart.name("cart ");
    return cart[4] != 7;
}
