#include "tracer/order.h"

void order_fini(struct order *order)
{
    vec_fini(&order->words);
    vec_fini(&order->events);
    request_fini(&order->request);
    choice_fini(&order->processes);
    for (enum id_kind kind = 0; kind < ID_KINDS; kind++)
        vec_fini(&order->ids[kind].ids);
    vec_fini(&order->contexts);
    arena_fini(&order->arena);
    *order = (struct order){0};
}

void orders_fini(struct orders *orders)
{
    vec_each (order, orders)
        order_fini(order);
    vec_fini(orders);
}
