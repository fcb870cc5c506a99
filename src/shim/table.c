#include "shim/table.h"

#include "arch/shim_code.h"
#include "lttng/tracepoint_table.h"
#include "shim/spell.h"
#include "sinks/catalog_writer.h"
#include "sinks/metadata.h"

#include <inttypes.h>
#include <string.h>

struct table_writer {
    const struct shim *shim;
    struct strbuf *out;
    struct map programs; // the bytes of one -> its number

    struct strbuf metadata;
    struct catalog_writer catalog;
    struct catalog_writer costs; // the end of the catalog
    bool has_filters;
    struct tracepoint_builder tracepoints;
};

// Functions of one signature share their programs.
static size_t add_program(struct table_writer *table, const struct strbuf *program)
{
    size_t number = (uintptr_t)map_get_bytes(&table->programs, program->bytes, program->length);
    if (number)
        return number;
    number = table->programs.count + 1;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a map's values are pointers
    map_put_bytes(&table->programs, program->bytes, program->length, (void *)number);
    strbuf_format(table->out, "static const uint64_t program_%zu[] = ", number);
    spell_words(table->out, program->bytes, program->length);
    strbuf_add(table->out, ";\n");
    return number;
}

// Lists the payload as copies from general registers. Says whether that is all there is to it.
static bool list_copies(const char *bytes, struct strbuf *copies)
{
    const struct program *program = (const struct program *)bytes;
    const struct program_copy *list = (const struct program_copy *)(bytes + program->copies);
    if (!program->copies || program->filter)
        return false;
    for (size_t i = 0; list[i].size; i++) {
        if (list[i].kind != COPY_REGISTER || i == SHIM_MAX_COPIES)
            return false;
        strbuf_format(copies, "%s{%u, %u}", i ? ", " : "", list[i].offset, list[i].size);
    }
    return true;
}

static void declare_mapping(const struct shim *shim, const struct formatter_mapping *mapping,
                            struct strbuf *out)
{
    strbuf_format(out, "shim_formatter graft_shim_format_%zu;\n", mapping->line);
    scoped_strbuf rows = {0};
    vec_each (unseen, &shim->unseen)
        if (unseen->mapping == mapping)
            strbuf_format(&rows, "    {%#" PRIx64 ", %#" PRIx64 "},\n", unseen->address,
                          unseen->address + unseen->size);
    if (rows.length)
        strbuf_format(out, "static const struct range unseen_%zu[] = {\n%s    {0},\n};\n",
                      mapping->line, rows.bytes);
    else
        strbuf_format(out, "#define unseen_%zu NULL\n", mapping->line);
}

// A stripped library does not tell the size of a class.
static uint32_t object_bytes(const struct formatted *format)
{
    uint64_t size = format->mapping->size;
    return format->is_by_address && size && size <= UINT32_MAX ? (uint32_t)size
                                                               : format->object_bytes;
}

static uint8_t add_formats(struct table_writer *table, const struct shimmed_event *event)
{
    scoped_strbuf rows = {0}, program = {0};
    uint8_t wide_registers = 0;
    for (const struct formatted *format = event->formats;
         format < event->formats + event->format_count; format++) {
        wide_registers |= shim_code_build_program(format->operand, ROLE_EVENT, &program);
        strbuf_format(&rows, "    {graft_shim_format_%zu, PROGRAM(%zu), %u, %u, %s, unseen_%zu},\n",
                      format->mapping->line, add_program(table, &program), object_bytes(format),
                      format->text_bytes, format->is_by_address ? "true" : "false",
                      format->mapping->line);
    }
    strbuf_format(table->out, "static const struct shim_format formats_%u[] = {\n%s};\n", event->id,
                  rows.bytes);
    return wide_registers;
}

static void add_event(struct table_writer *table, const struct shimmed *function,
                      const struct shimmed_event *event)
{
    const struct event_class *class = event->class;
    struct strbuf *out = table->out;
    strbuf_add_char(out, '\n');
    spell_comment(out, class->name);
    strbuf_add_char(out, '\n');
    scoped_strbuf program = {0}, copies = {0};
    uint8_t wide_registers = shim_code_build_program(
        class, event == &function->exit ? ROLE_RETURN : ROLE_ENTRY, &program);
    size_t number = add_program(table, &program);
    if (event->format_count)
        wide_registers |= add_formats(table, event);
    bool is_sifted =
        function->probe->slower_than_ns || (function->exit.class && function->exit.class->filter);
    bool is_plain = !wide_registers && !is_sifted && list_copies(program.bytes, &copies);
    // An entry whose return is left alone takes the slow way too.
    bool has_cost = !table->shim->options.uses_lttng && (!is_plain || !function->exit.class);
    table->has_filters |= is_sifted || class->filter;
    if (has_cost)
        strbuf_format(out, "static struct shim_cost cost_%u = {.digits_at = %zu};\n", event->id,
                      catalog_writer_add_open_cost(&table->costs, COST_OF_CLASS, event->id));
    strbuf_format(out, "static const struct shim_event event_%u = {PROGRAM(%zu), .id = %u",
                  event->id, number, event->id);
    if (wide_registers)
        strbuf_format(out, ", .wide_registers = %u", wide_registers);
    if (event->format_count)
        strbuf_format(out, ", .format_count = %u, .formats = formats_%u", event->format_count,
                      event->id);
    if (has_cost)
        strbuf_format(out, ", .cost = &cost_%u", event->id);
    if (is_plain)
        strbuf_format(out, ", .is_plain = true, .copies = {%s}",
                      copies.length ? copies.bytes : "{0}");
    strbuf_add(out, "};\n");

    if (table->shim->options.uses_lttng) {
        tracepoint_builder_add(&table->tracepoints, event->id, class);
    } else {
        metadata_add_class(&table->metadata, event->id, class);
        catalog_writer_add_class(&table->catalog, event->id, class);
    }
}

static void add_export(struct strbuf *out, const struct export *export)
{
    const struct shimmed *function = export->function;
    strbuf_add(out, "    {.symbol = ");
    spell_string(out, export->symbol);
    if (export->version) {
        strbuf_add(out, ", .version = ");
        spell_string(out, export->version);
    }
    if (export->is_old_version)
        strbuf_add(out, ", .is_old_version = true");
    if (export->hook)
        strbuf_format(out, ", .hook = %d", export->hook);
    if (export->span_bytes)
        strbuf_format(out, ", .span_bytes = %" PRIu32 "U", export->span_bytes);
    if (function)
        strbuf_format(out, ", .on_entry = &event_%u", function->entry.id);
    if (function && function->exit.class)
        strbuf_format(out, ", .on_return = &event_%u", function->exit.id);
    if (function && function->probe->slower_than_ns)
        strbuf_format(out, ", .slower_than_ns = %" PRIu64 "U", function->probe->slower_than_ns);
    strbuf_add(out, "},\n");
}

static void add_file(struct strbuf *out, const char *name, const struct strbuf *text,
                     size_t digits_at)
{
    strbuf_format(out, "    .%s.size = %zu,\n    .%s.digits_at = %zu,\n    .%s.text =\n    ", name,
                  text->length, name, digits_at, name);
    spell_lines(out, text->bytes);
    strbuf_add(out, ",\n");
}

static void add_plan_head(const struct shim *shim, struct strbuf *out)
{
    const struct image_facts *facts = image_facts(shim->library);
    scoped_free char *file = realpath(facts->path, NULL);
    strbuf_add(out, "\nextern const void *const graft_shim_borrowed[];\n"
                    "\nconst struct shim_plan graft_shim_plan = {\n    .library = ");
    spell_string(out, facts->name);
    strbuf_add(out, ",\n    .library_file = ");
    spell_string(out, basename(file ? file : facts->path));
    strbuf_format(out, ",\n    .function_count = %zu,\n    .borrowed = graft_shim_borrowed,\n",
                  shim->exports.count);
}

static void add_tracepoints(struct table_writer *table)
{
    const struct tracepoint_table *tracepoints = tracepoint_builder_finish(&table->tracepoints);
    strbuf_add(table->out, "\nstatic const uint64_t tracepoints[] = ");
    spell_words(table->out, tracepoints, tracepoints->size);
    strbuf_add(table->out, ";\nconst struct tracepoint_table *const graft_shim_tracepoints = "
                           "(const void *)tracepoints;\n");
}

static void end_catalog(struct table_writer *table)
{
    if (table->has_filters)
        catalog_writer_add_cost(&table->catalog, &(struct cost){.kind = COST_OF_UNKEPT});
    strbuf_format(table->out, "    .costs_at = %zu,\n", table->catalog.text.length);
    strbuf_add(&table->catalog.text, table->costs.text.bytes);
}

void table_write(const struct shim *shim, struct strbuf *out)
{
    struct table_writer table = {.shim = shim, .out = out};
    size_t metadata_digits_at = metadata_add_head(&table.metadata, 0);
    size_t catalog_digits_at = catalog_writer_add_head(&table.catalog, &(struct catalog_head){0});
    strbuf_add(
        out,
        "// What this shim records. abi/shim.h explains the rows, and abi/program.h the programs.\n"
        "#include \"abi/shim.h\"\n\n"
        "#define PROGRAM(number) (const struct program *)program_##number\n");
    vec_each (mapping, &shim->mappings)
        if (mapping->is_used)
            declare_mapping(shim, mapping, out);
    vec_each (function, &shim->functions) {
        add_event(&table, *function, &(*function)->entry);
        if ((*function)->exit.class)
            add_event(&table, *function, &(*function)->exit);
    }
    vec_each (skipped, &shim->skipped)
        catalog_writer_add_skipped(&table.catalog, skipped);

    strbuf_add(out, "\n// In the order of the entry points.\nstruct shim_function "
                    "graft_shim_functions[] = {\n");
    vec_each (export, &shim->exports)
        add_export(out, export);
    strbuf_add(out, "};\n");
    if (shim->options.uses_lttng)
        add_tracepoints(&table);
    else
        strbuf_format(out, "\nstruct shim_cost graft_shim_plain_cost = {.digits_at = %zu};\n",
                      catalog_writer_add_open_cost(&table.costs, COST_OF_EVENT, 0));
    add_plan_head(shim, out);
    if (!shim->options.uses_lttng) {
        end_catalog(&table);
        add_file(out, "metadata", &table.metadata, metadata_digits_at);
        add_file(out, "catalog", &table.catalog.text, catalog_digits_at);
    }
    strbuf_add(out, "};\n");

    map_fini(&table.programs);
    strbuf_fini(&table.metadata);
    catalog_writer_fini(&table.catalog);
    catalog_writer_fini(&table.costs);
    tracepoint_builder_fini(&table.tracepoints);
}
