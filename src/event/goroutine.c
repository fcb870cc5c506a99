#include "event/goroutine.h"

struct field goroutine_field(void)
{
    static const struct layout layout = {LAYOUT_INTEGER, .size = sizeof(uint64_t)};
    static const struct expr id = {.op = EXPR_CONTEXT, .value = CONTEXT_GOROUTINE};
    static const struct piece piece = {&id, 0, sizeof(uint64_t)};
    return (struct field){"goroutine", FIELD_GOROUTINE, &layout,
                          .place = {.kind = PLACE_PIECES, .pieces = &piece, .piece_count = 1}};
}
