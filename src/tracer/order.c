#include "tracer/order.h"

#include <string.h>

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

static size_t longest_quoted(const struct strings *texts, const char *message, size_t longest)
{
    vec_each (text, texts)
        if (strlen(*text) > longest && strstr(message, *text))
            longest = strlen(*text);
    return longest;
}

static size_t longest_setting(const struct probe_settings *settings, const char *message,
                              size_t longest)
{
    longest = longest_quoted(&settings->fields, message, longest);
    longest = longest_quoted(&settings->contexts, message, longest);
    return longest_quoted(&settings->filters, message, longest);
}

// The planner's messages quote what was typed, so the order with the longest quotation is at fault.
struct error *orders_blame(const struct orders *orders, struct error *error)
{
    const char *origin = NULL;
    size_t longest = 0;
    for (size_t i = 0; error && error->is_usage && i < orders->count; i++) {
        const struct order *order = &orders->items[i];
        size_t length = longest_quoted(&order->contexts, error->message, 0);
        length = longest_setting(&order->request.common, error->message, length);
        vec_each (selector, &order->request.selectors) {
            length = longest_setting(&selector->settings, error->message, length);
            length = longest_quoted(&(struct strings){.items = &selector->text, .count = 1},
                                    error->message, length);
        }
        if (length > longest) {
            longest = length;
            origin = order->origin;
        }
    }
    return origin ? error_context(error, "%s", origin) : error;
}
