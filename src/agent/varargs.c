#include "agent/varargs.h"

#include "agent/softfloat.h"

static struct outcome take_from_stack(struct evaluation *evaluation, struct varargs_source *source,
                                      bool is_extended)
{
    uint64_t words[2] = {0};
    uint32_t size = is_extended ? sizeof words : sizeof *words;
    source->stack = (source->stack + size - 1) & -(uint64_t)size;
    struct fetched slot = fetch_all(&evaluation->fetch, source->stack, size);
    source->stack += size;
    if (slot.state == VALUE_OK)
        runtime_copy((uint8_t *)words, slot.bytes, size);
    return (struct outcome){
        is_extended ? softfloat_from_extended(words[0], (uint16_t)words[1]) : words[0], slot.state};
}

struct outcome varargs_take(struct evaluation *evaluation, const struct program_layout *layout,
                            struct varargs_walk *walk, struct format_value value)
{
    struct varargs_source *source = &walk->source;
    bool is_float = value.kind == VARARG_FLOAT, is_extended = value.size > sizeof(uint64_t);
    uint32_t *taken = is_float ? &walk->floats : &walk->integers;
    struct outcome bits;
    if (is_extended || *taken >= (is_float ? source->float_count : source->integer_count)) {
        bits = take_from_stack(evaluation, source, is_extended);
    } else {
        source->index = (*taken)++;
        evaluation->self = (struct value_object){(const uint8_t *)source, 0};
        bits = evaluate(evaluation, is_float ? layout->length : layout->address);
    }
    unsigned unused_bits = value.size < sizeof bits.value ? 64 - 8U * value.size : 0;
    bits.value <<= unused_bits;
    bits.value = value.kind == VARARG_SIGNED ? (uint64_t)((int64_t)bits.value >> unused_bits)
                                             : bits.value >> unused_bits;
    return bits;
}
