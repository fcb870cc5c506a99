#include "session/command.h"

#include <string.h>

void order_fini(struct order *order)
{
    vec_fini(&order->words);
    vec_fini(&order->origins);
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

struct error *order_blame(const struct order *order, struct error *error)
{
    if (!error || !order->origins.count)
        return error;
    vec_each (origin, &order->origins)
        if (strncmp(error->message, *origin, strlen(*origin)) == 0)
            return error;
    return error_context(error, "%s", order->origins.items[0]);
}
