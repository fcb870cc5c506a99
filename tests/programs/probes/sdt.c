// Each form of operand, two sites of one name, and a semaphore.
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>

#define SEMAPHORE(name)                                                                            \
    volatile unsigned short shop_##name##_semaphore __attribute__((section(".probes")))
SEMAPHORE(forms);
SEMAPHORE(floats);
SEMAPHORE(order__done);
SEMAPHORE(guarded);

int stock = 41;
long prices[4] = {10, 20, 30, 40};
struct order {
    short count;
    const char *item;
};

__attribute__((noipa)) void forms(signed char small, struct order *order, long *table, long index)
{
    STAP_PROBE6(shop, forms, small, -7, order->count, table[index], stock, prices[2]);
    stock++;
}

__attribute__((noipa)) void floats(float share, double price)
{
    STAP_PROBE2(shop, floats, share, price);
    stock++;
}

__attribute__((noipa)) void finish(struct order *order)
{
    STAP_PROBE1(shop, order__done, order->item);
    stock++;
}

int main(void)
{
    struct order order = {-3, "tea"};
    forms(-5, &order, prices, 1);
    volatile float share = 0.5f; // clang would name a constant by a label that it then drops
    floats(share, share - 2.75);
    finish(&order);
    STAP_PROBE1(shop, order__done, "cake");
    if (shop_guarded_semaphore)
        STAP_PROBE(shop, guarded);
    printf("%d\n", stock);
}
