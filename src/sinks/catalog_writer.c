#include "sinks/catalog_writer.h"

#include "abi/trace.h"
#include "event/style.h"
#include "event/words.h"

#include <inttypes.h>

static void add_text(struct strbuf *line, const char *text)
{
    strbuf_add(line, text ? " =" : " -");
    for (const char *at = text; at && *at; at++) {
        if (*at > ' ' && *at <= '~' && *at != '%')
            strbuf_add_char(line, *at);
        else
            strbuf_format(line, "%%%02x", (unsigned char)*at);
    }
}

static size_t add_fixed_width(struct strbuf *text, const char *record, uint64_t number)
{
    strbuf_format(text, "%s 0x", record);
    size_t digits_at = text->length;
    strbuf_format(text, "%016" PRIx64 "\n", number);
    return digits_at;
}

size_t catalog_writer_add_head(struct catalog_writer *writer, const struct catalog_head *head)
{
    struct strbuf *text = &writer->text;
    strbuf_format(text, TRACE_SIGNATURE " %d\n", TRACE_VERSION);
    size_t digits_at = add_fixed_width(text, "clock", head->clock_offset_ns);
    strbuf_add(text, "command");
    for (const char *const *word = head->command; word && *word; word++)
        add_text(text, *word);
    strbuf_add_char(text, '\n');
    return digits_at;
}

size_t catalog_writer_add_size(struct catalog_writer *writer)
{
    return add_fixed_width(&writer->text, "size", TRACE_SIZE_UNKNOWN);
}

// Layouts and subjects are numbered from 1 in the order of their records; 0 is none.
static size_t number_of(const struct map *numbers, const void *described)
{
    return (uintptr_t)map_get(numbers, (uintptr_t)described);
}

static void give_number(struct map *numbers, const void *described)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a map's values are pointers
    map_put(numbers, (uintptr_t)described, (void *)(numbers->count + 1));
}

static void add_layout(struct catalog_writer *writer, const struct layout *layout)
{
    if (!layout || number_of(&writer->layouts, layout))
        return;
    add_layout(writer, layout->element);
    for (uint32_t i = 0; i < layout_member_count(layout); i++)
        add_layout(writer, layout->members[i].layout);

    struct strbuf *text = &writer->text;
    strbuf_format(text, "layout %s %u %d %d %d %u %zu", layout_kind_words[layout->kind],
                  layout->size, layout->is_signed, layout->is_char, layout->is_cut, layout->count,
                  number_of(&writer->layouts, layout->element));
    for (uint32_t i = 0; i < layout_member_count(layout); i++) {
        add_text(text, layout->members[i].name);
        strbuf_format(text, " %zu", number_of(&writer->layouts, layout->members[i].layout));
        if (layout->kind == LAYOUT_VARIANT)
            strbuf_format(text, " %s", alternative_showing_words[layout->alternatives[i].showing]);
    }
    for (uint32_t i = 0; layout->kind == LAYOUT_ENUM && i < layout->count; i++) {
        add_text(text, layout->enumerators[i].name);
        strbuf_format(text, " %" PRIu64, layout->enumerators[i].value);
    }
    if (layout->is_object)
        strbuf_add(text, " 1");
    strbuf_add_char(text, '\n');
    if (layout->style)
        strbuf_format(text, "style %s\n", layout->style->name);
    give_number(&writer->layouts, layout);
}

static void add_subject(struct catalog_writer *writer, const struct subject *subject)
{
    if (number_of(&writer->subjects, subject))
        return;
    struct strbuf *text = &writer->text;
    strbuf_add(text, "subject");
    add_text(text, subject->name);
    add_text(text, subject->symbol);
    add_text(text, subject->object);
    strbuf_format(text, " 0x%" PRIx64 " %d %u", subject->address, subject->is_entry_only,
                  subject->alias_count);
    for (uint32_t i = 0; i < subject->alias_count; i++)
        add_text(text, subject->aliases[i]);
    if (subject->is_inlined || subject->folded_count)
        strbuf_format(text, " %d", subject->is_inlined);
    if (subject->folded_count)
        strbuf_format(text, " %u", subject->folded_count);
    for (uint32_t i = 0; i < subject->folded_count; i++)
        add_text(text, subject->folded_with[i]);
    strbuf_add_char(text, '\n');
    give_number(&writer->subjects, subject);
}

void catalog_writer_add_class(struct catalog_writer *writer, uint32_t id,
                              const struct event_class *class)
{
    add_subject(writer, class->subject);
    for (uint32_t i = 0; i < class->field_count; i++)
        add_layout(writer, class->fields[i].layout);

    struct strbuf *text = &writer->text;
    for (uint32_t i = 0; i < class->field_count; i++)
        if (class->fields[i].shown)
            strbuf_format(text, "shown %u %s\n", i, field_showing_words[class->fields[i].shown]);
    strbuf_format(text, "class %u %s", id, event_kind_words[class->kind]);
    add_text(text, class->name);
    strbuf_format(text, " %zu %u", number_of(&writer->subjects, class->subject),
                  class->field_count);
    for (uint32_t i = 0; i < class->field_count; i++) {
        const struct field *field = &class->fields[i];
        add_text(text, field->name);
        strbuf_format(text, " %s %zu %d %d", field_role_words[field->role],
                      number_of(&writer->layouts, field->layout), field->is_guessed,
                      field->is_checked);
    }
    strbuf_add_char(text, '\n');
}

void catalog_writer_add_skipped(struct catalog_writer *writer, const struct skipped *skipped)
{
    strbuf_add(&writer->text, "skipped");
    add_text(&writer->text, skipped->function);
    add_text(&writer->text, skipped->object);
    add_text(&writer->text, skipped->reason);
    strbuf_add_char(&writer->text, '\n');
}

void catalog_writer_add_untraced(struct catalog_writer *writer, const struct untraced *untraced)
{
    strbuf_format(&writer->text, "untraced %u", (uint32_t)untraced->pid);
    add_text(&writer->text, untraced->object);
    add_text(&writer->text, untraced->reason);
    strbuf_add_char(&writer->text, '\n');
}

void catalog_writer_add_code_name(struct catalog_writer *writer, const struct code_name *name)
{
    strbuf_format(&writer->text, "code %u 0x%" PRIx64, (uint32_t)name->pid, name->address);
    add_text(&writer->text, name->function);
    add_text(&writer->text, name->file);
    strbuf_format(&writer->text, " %u", name->line);
    if (name->stand_in)
        add_text(&writer->text, name->stand_in);
    strbuf_add_char(&writer->text, '\n');
}

void catalog_writer_add_symbol(struct catalog_writer *writer, const struct symbol_name *symbol)
{
    strbuf_format(&writer->text, "symbol %u 0x%" PRIx64 " %" PRIu64 " %d", symbol->object,
                  symbol->address, symbol->size, symbol->is_function);
    add_text(&writer->text, symbol->name);
    strbuf_add_char(&writer->text, '\n');
}

void catalog_writer_add_mapping(struct catalog_writer *writer, const struct object_mapping *mapping)
{
    strbuf_format(&writer->text, "mapping %u %u 0x%" PRIx64 " 0x%" PRIx64, (uint32_t)mapping->pid,
                  mapping->object, mapping->start, mapping->end);
    strbuf_format(&writer->text, " 0x%" PRIx64 " %" PRIu64 " %" PRIu64 "\n", mapping->bias,
                  mapping->from_ns, mapping->until_ns == UINT64_MAX ? 0 : mapping->until_ns);
}

static void start_cost(struct strbuf *text, enum cost_kind kind, uint32_t id)
{
    static const char *const records[] = {[COST_OF_EVENT] = "cost",
                                          [COST_OF_CLASS] = "class-cost",
                                          [COST_OF_WAITS] = "wait-cost",
                                          [COST_OF_UNKEPT] = "unkept-cost"};
    strbuf_add(text, records[kind]);
    if (kind == COST_OF_CLASS)
        strbuf_format(text, " %u", id);
}

void catalog_writer_add_cost(struct catalog_writer *writer, const struct cost *cost)
{
    // A program that writes over its pool can make a sample say anything.
    uint64_t most_ns = cost->kind <= COST_OF_CLASS ? UINT32_MAX : UINT64_MAX;
    start_cost(&writer->text, cost->kind, cost->id);
    strbuf_format(&writer->text, " %" PRIu64 "\n", cost->ns < most_ns ? cost->ns : most_ns);
}

size_t catalog_writer_add_open_cost(struct catalog_writer *writer, enum cost_kind kind, uint32_t id)
{
    start_cost(&writer->text, kind, id);
    size_t digits_at = writer->text.length + sizeof " 0x" - 1;
    strbuf_add(&writer->text, " 0x00000000 0x00000000\n");
    return digits_at;
}

void catalog_writer_fini(struct catalog_writer *writer)
{
    strbuf_fini(&writer->text);
    map_fini(&writer->layouts);
    map_fini(&writer->subjects);
}
