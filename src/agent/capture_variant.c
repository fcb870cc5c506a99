// Stores the one alternative that a variant holds.
#include "agent/capture_state.h"

// NULL if no alternative has the key, and there is no default.
static const struct program_alternative *choose(const struct program_alternative *all,
                                                uint32_t count, uint64_t key)
{
    const struct program_alternative *otherwise = NULL;
    for (const struct program_alternative *one = all; one < all + count; one++) {
        if (one->is_default)
            otherwise = one;
        else if (one->key == key)
            return one;
    }
    return otherwise;
}

static struct outcome evaluate_for(struct evaluation *evaluation, program_ref expr,
                                   struct value_object object)
{
    evaluation->self = object;
    return evaluate(evaluation, expr);
}

// Makes `object` the alternative's value, and returns its state.
static uint32_t find_value(struct evaluation *evaluation, const struct program_alternative *chosen,
                           uint32_t span, struct value_object *object)
{
    if (!chosen->address) {
        object->bytes += chosen->offset;
        object->address += object->address ? chosen->offset : 0;
        return VALUE_OK;
    }
    struct outcome address = evaluate_for(evaluation, chosen->address, *object);
    if (address.state != VALUE_OK)
        return address.state;
    struct fetched target = fetch_all(&evaluation->fetch, address.value, span);
    *object = (struct value_object){target.bytes, address.value};
    return target.state;
}

void capture_variant(struct capture *capture, const struct program_layout *layout,
                     struct value_object object)
{
    struct evaluation *evaluation = capture->evaluation;
    const struct program_alternative *all = evaluate_follow(evaluation, layout->members);
    struct outcome key = evaluate_for(evaluation, layout->length, object);
    const struct program_alternative *chosen =
        key.state == VALUE_OK ? choose(all, layout->count, key.value) : NULL;
    uint8_t *head = capture->at;
    capture->at += 2;
    head[0] = (uint8_t)(key.state == VALUE_OK ? VALUE_UNAVAILABLE : key.state);
    head[1] = NO_ALTERNATIVE;
    const struct program_layout *held = chosen ? evaluate_follow(evaluation, chosen->layout) : NULL;
    if (!held || held->least > capture->slack)
        return;
    uint32_t state = find_value(evaluation, chosen, held->span, &object);
    head[0] = (uint8_t)state;
    if (state != VALUE_OK)
        return;
    head[1] = (uint8_t)(chosen - all);
    capture->slack -= held->least;
    capture_value(capture, held, object);
}
