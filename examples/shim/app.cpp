#include "shop.h"

#include <iostream>

int main()
{
    shop::Cart cart;
    cart.add({"tea", {350}}, 2);
    cart.add({"mug", {1200}}, 1);
    std::cout << "to pay: " << shop::discount(cart.total(), 10) << '\n';
}
