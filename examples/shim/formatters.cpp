// One formatter of each kind; types.txt says which type gets which.
#include "shop.h"

#include <cstdio>
#include <ostream>

struct ItemText {
    const shop::Item &item;
    explicit ItemText(const shop::Item &shown) : item(shown)
    {
    }
};

std::ostream &operator<<(std::ostream &out, const ItemText &text)
{
    return out << text.item.name << " at " << text.item.price;
}

// The call to total() is not traced, though the program's own are.
void describe_cart(char *text, size_t size, const shop::Cart *cart)
{
    snprintf(text, size, "%zu in the cart, %ld cents", cart->size(), cart->total().cents);
}
