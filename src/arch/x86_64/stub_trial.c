#include "arch/stub_trial.h"

#include "arch/x86_64/stub.h"

enum { DWARF_RSI = 4, DWARF_RDI = 5, STUBS_AT = 256 };

static struct field register_field(struct arena *arena, unsigned dwarf_register)
{
    static const struct layout word_layout = {LAYOUT_INTEGER, .size = sizeof(uint64_t)};
    struct piece *piece = arena_new(arena, struct piece);
    *piece = (struct piece){expr_register(arena, dwarf_register), 0, sizeof(uint64_t)};
    return (struct field){.layout = &word_layout, .place = {PLACE_PIECES, piece, .piece_count = 1}};
}

struct error *stub_trial_write(const struct stub_target *target,
                               uint8_t code[static STUB_TRIAL_BYTES])
{
    scoped_arena arena = {0};
    struct field arguments[] = {register_field(&arena, DWARF_RDI),
                                register_field(&arena, DWARF_RSI)};
    struct field result = register_field(&arena, STUB_RAX);
    struct event_class on_entry = {EVENT_ENTRY, .fields = arguments, .field_count = 2};
    struct event_class on_return = {EVENT_RETURN, .fields = &result, .field_count = 1};
    const struct stub_request requests[] = {
        {ROLE_ENTRY, .on_hit = &on_entry, .on_return = &on_return}, {.role = ROLE_EXIT}};

    scoped(stubs) stubs = stubs_new(target);
    scoped_assembler function = {0};
    struct assembler *a = &function;
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        // A patched function jumps to each prelude.
        struct label prelude = new_label(a);
        emit(a, JMP, to(prelude));
        bind_label(a, prelude);

        size_t offset;
        TRY(stubs_add(stubs, &requests[i], &offset));
        struct site site = {0};
        uint8_t bytes[STUBS_AT];
        stubs_describe_prelude(&site, &requests[i]);
        stubs_write_prelude(target, &requests[i], a->code.length, STUBS_AT + offset, 0, bytes);
        assembler_data(a, bytes, site.prelude_size);
    }
    emit(a, RET);
    assembler_align(a, STUBS_AT);
    TRY(assembler_finish(a));
    if (STUBS_AT + stubs_size(stubs) > STUB_TRIAL_BYTES)
        return error_new("the trial probes do not fit");
    assembler_copy(a, (uintptr_t)code, code);
    stubs_write(stubs, (uintptr_t)code + STUBS_AT, code + STUBS_AT);
    return NULL;
}
