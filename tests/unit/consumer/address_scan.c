// The steps of a scan find the very pointers that were stored, in payloads of any shape.
#include "consumer/address_scan.h"

#include "../random.h"
#include "fixture.h"
#include "image/address.h"

static const struct layout *random_layout(struct arena *arena, unsigned depth)
{
    static const enum layout_kind kinds[] = {
        LAYOUT_INTEGER, LAYOUT_ADDRESS,  LAYOUT_STRING,  LAYOUT_TEXT,     LAYOUT_STRUCT,
        LAYOUT_ARRAY,   LAYOUT_SEQUENCE, LAYOUT_POINTER, LAYOUT_OPTIONAL, LAYOUT_VARIANT};
    enum { KINDS_WITHOUT_PARTS = 4 };
    struct layout *layout = arena_new(arena, struct layout);
    layout->kind = kinds[random_below(depth ? COUNT_OF(kinds) : KINDS_WITHOUT_PARTS)];
    layout->size = layout->kind == LAYOUT_INTEGER ? 1U << random_below(4) : sizeof(uint64_t);
    layout->count = 1 + random_below(3);
    if (layout_member_count(layout)) {
        struct member *members = arena_alloc(arena, layout->count, sizeof *members);
        for (uint32_t i = 0; i < layout->count; i++)
            members[i].layout = random_layout(arena, depth - 1);
        layout->members = members;
    } else if (layout->kind >= LAYOUT_ARRAY && layout->kind != LAYOUT_STRING &&
               layout->kind != LAYOUT_TEXT) {
        layout->element = random_layout(arena, depth - 1);
    }
    return layout;
}

// Says whether it is VALUE_OK.
static bool add_state(struct strbuf *payload)
{
    bool is_ok = !random_one_in(3);
    strbuf_add_char(payload, is_ok ? VALUE_OK : VALUE_UNREADABLE);
    return is_ok;
}

static void add_pointer(struct strbuf *payload, struct addresses *pointers)
{
    vec_push(pointers, random_bits());
    strbuf_add_bytes(payload, vec_last(pointers), sizeof(uint64_t));
}

static void add_value(struct strbuf *payload, const struct layout *layout,
                      struct addresses *pointers)
{
    uint32_t parts = 0;
    switch (layout->kind) {
    case LAYOUT_INTEGER:
        strbuf_add_bytes(payload, &(uint64_t){random_number()}, layout->size);
        break;
    case LAYOUT_ADDRESS:
        add_pointer(payload, pointers);
        break;
    case LAYOUT_STRING:
        strbuf_add_bytes(payload, "abc", add_state(payload) ? random_below(layout->count + 1) : 0);
        strbuf_add_char(payload, 0);
        break;
    case LAYOUT_TEXT:
    case LAYOUT_SEQUENCE:
        parts = add_state(payload) ? random_below(layout->count + 1) : 0;
        strbuf_add_bytes(payload, &parts, sizeof parts);
        break;
    case LAYOUT_POINTER:
        parts = add_state(payload);
        add_pointer(payload, pointers);
        break;
    case LAYOUT_OPTIONAL:
        parts = add_state(payload);
        break;
    case LAYOUT_VARIANT: {
        uint32_t index = add_state(payload) ? random_below(layout->count) : NO_ALTERNATIVE;
        strbuf_add_char(payload, (char)index);
        if (index != NO_ALTERNATIVE)
            add_value(payload, layout->members[index].layout, pointers);
        break;
    }
    default:
        parts = layout->count;
    }
    for (uint32_t i = 0; i < parts; i++) {
        if (layout->kind == LAYOUT_TEXT)
            strbuf_add_char(payload, (char)i);
        else
            add_value(payload, layout->element ?: layout->members[i].layout, pointers);
    }
}

struct collector {
    struct address_visitor visitor;
    struct addresses found;
};

static void collect(struct address_visitor *visitor, uint64_t remote_addr)
{
    vec_push(&((struct collector *)visitor)->found, remote_addr);
}

// Returns how many it found in the first `size` bytes. They must be the first of `pointers`.
static size_t check_scan(const struct address_scan *scan, const struct strbuf *payload, size_t size,
                         const struct addresses *pointers)
{
    scoped_free uint8_t *copy = memcpy(xcalloc(size ?: 1, 1), strbuf_text(payload), size);
    struct collector collector = {.visitor.pointer = collect};
    if (scan)
        address_scan_run(scan, copy, size, &collector.visitor);
    size_t count = collector.found.count;
    assert_in_range(count, 0, pointers->count);
    if (count)
        assert_memory_equal(collector.found.items, pointers->items, count * sizeof(uint64_t));
    vec_fini(&collector.found);
    return count;
}

static void it_finds_what_was_stored(void **state)
{
    (void)state;
    for (size_t round = random_rounds(5000); round--;) {
        scoped_arena arena = {0};
        scoped_strbuf payload = {0};
        scoped_vec struct addresses pointers = {0};
        struct field *fields = arena_alloc(&arena, 4, sizeof *fields);
        struct event_class class = {.fields = fields, .field_count = 1 + random_below(4)};
        for (uint32_t i = 0; i < class.field_count; i++) {
            fields[i] = (struct field){.layout = random_layout(&arena, random_below(4)),
                                       .is_checked = random_one_in(4)};
            if (!fields[i].is_checked || add_state(&payload))
                add_value(&payload, fields[i].layout, &pointers);
        }
        struct address_scan *scan = address_scan_new(&class);
        assert_int_equal(check_scan(scan, &payload, payload.length, &pointers), pointers.count);
        check_scan(scan, &payload, random_below(payload.length), &pointers);
        if (scan && scan->is_flat)
            assert_int_equal(
                check_scan(scan, &payload, event_class_extent(&class).least, &pointers),
                pointers.count);
        if (scan)
            address_scan_free(scan);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_finds_what_was_stored)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
