#include "reader/catalog.h"

#include "abi/trace.h"
#include "base/file.h"
#include "reader/catalog_parser.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_CATALOG_BYTES = 1 << 30 };

static void parse_skipped(struct catalog_parser *parser)
{
    struct skipped skipped = {.function = catalog_next_text(parser)};
    skipped.object = catalog_next_text_or_null(parser);
    skipped.reason = catalog_next_text(parser);
    if (!parser->is_bad)
        vec_push(&parser->registry->skipped, skipped);
}

static void parse_untraced(struct catalog_parser *parser)
{
    struct untraced untraced = {.pid = (int32_t)catalog_next_u32(parser)};
    untraced.object = catalog_next_text(parser);
    untraced.reason = catalog_next_text(parser);
    if (!parser->is_bad)
        vec_push(&parser->registry->untraced, untraced);
}

static void parse_code(struct catalog_parser *parser)
{
    struct code_name name = {.pid = (int32_t)catalog_next_u32(parser)};
    name.address = catalog_next_number(parser, UINT64_MAX);
    name.function = catalog_next_text_or_null(parser);
    name.file = catalog_next_text_or_null(parser);
    name.line = catalog_next_u32(parser);
    name.stand_in = parser->rest ? catalog_next_text(parser) : NULL;
    if (!parser->is_bad)
        registry_name_code(parser->registry, &name);
}

static void parse_symbol(struct catalog_parser *parser)
{
    struct symbol_name symbol = {.object = catalog_next_u32(parser)};
    symbol.address = catalog_next_number(parser, UINT64_MAX);
    symbol.size = catalog_next_number(parser, UINT64_MAX);
    symbol.is_function = catalog_next_number(parser, 1);
    symbol.name = catalog_next_text(parser);
    if (!parser->is_bad)
        address_names_add_symbol(&parser->registry->address_names, &symbol);
}

static void parse_mapping(struct catalog_parser *parser)
{
    struct object_mapping mapping = {.pid = (int32_t)catalog_next_u32(parser)};
    mapping.object = catalog_next_u32(parser);
    mapping.start = catalog_next_number(parser, UINT64_MAX);
    mapping.end = catalog_next_number(parser, UINT64_MAX);
    mapping.bias = catalog_next_number(parser, UINT64_MAX);
    mapping.from_ns = catalog_next_number(parser, UINT64_MAX);
    mapping.until_ns = catalog_next_number(parser, UINT64_MAX) ?: UINT64_MAX;
    if (!parser->is_bad)
        address_names_add_mapping(&parser->registry->address_names, &mapping);
}

static void parse_clock(struct catalog_parser *parser)
{
    parser->catalog->clock_offset_ns = catalog_next_number(parser, INT64_MAX);
    parser->registry->address_names.clock_offset_ns = parser->catalog->clock_offset_ns;
}

static void note_cost(struct catalog_parser *parser, struct cost cost)
{
    if (!parser->is_bad)
        registry_note_cost(parser->registry, &parser->catalog->classes, &cost);
}

static void parse_cost(struct catalog_parser *parser)
{
    note_cost(parser, (struct cost){COST_OF_EVENT, .ns = catalog_next_u32(parser)});
}

static void parse_class_cost(struct catalog_parser *parser)
{
    uint32_t id = catalog_next_u32(parser);
    parser->is_bad |= id >= parser->catalog->classes.count;
    note_cost(parser, (struct cost){COST_OF_CLASS, id, catalog_next_u32(parser)});
}

static void parse_wait_cost(struct catalog_parser *parser)
{
    uint64_t ns = parser->earlier_wait_cost_ns + catalog_next_number(parser, UINT64_MAX);
    note_cost(parser, (struct cost){COST_OF_WAITS, .ns = ns});
}

static void parse_unkept_cost(struct catalog_parser *parser)
{
    uint64_t ns = parser->earlier_unkept_cost_ns + catalog_next_number(parser, UINT64_MAX);
    note_cost(parser, (struct cost){COST_OF_UNKEPT, .ns = ns});
}

static void parse_command(struct catalog_parser *parser)
{
    if (!parser->registry->command.count)
        while (parser->rest)
            vec_push(&parser->registry->command, catalog_next_text(parser));
}

static void parse_size(struct catalog_parser *parser)
{
    const char *word = parser->rest;
    parser->is_bad |= !word || strlen(word) != strlen("0x") + 16;
    uint64_t bytes = catalog_next_number(parser, UINT64_MAX);
    if (parser->is_bad)
        return;
    parser->catalog->stream_bytes = bytes;
    parser->catalog->size_digits_at = (size_t)(word - parser->file_start) + strlen("0x");
}

static const struct record {
    const char *name;
    void (*parse)(struct catalog_parser *parser);
} records[] = {
    {"class", catalog_add_class},
    {"layout", catalog_add_layout},
    {"style", catalog_add_style},
    {"shown", catalog_add_shown},
    {"subject", catalog_add_subject},
    {"code", parse_code},
    {"symbol", parse_symbol},
    {"mapping", parse_mapping},
    {"skipped", parse_skipped},
    {"clock", parse_clock},
    {"command", parse_command},
    {"cost", parse_cost},
    {"size", parse_size},
    {"untraced", parse_untraced},
    {"class-cost", parse_class_cost},
    {"wait-cost", parse_wait_cost},
    {"unkept-cost", parse_unkept_cost},
};

// Records and trailing words that this version does not know are left for later ones.
static void parse_line(struct catalog_parser *parser, char *line)
{
    parser->rest = line;
    const char *name = catalog_next_word(parser);
    for (size_t i = 0; i < COUNT_OF(records); i++)
        if (strcmp(name, records[i].name) == 0)
            records[i].parse(parser);
}

static struct error *read_text(const char *folder, const char *path, struct strbuf *text)
{
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int cause = errno;
    if (fd < 0 && access(folder, F_OK) < 0)
        return error_os(errno, "cannot open the trace %s", folder);
    if (fd < 0 && cause != ENOENT && cause != ENOTDIR)
        return error_os(cause, "cannot open %s", path);

    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        TRY(file_read_fd(fd, path, MAX_CATALOG_BYTES, text));
    if (strncmp(strbuf_text(text), TRACE_SIGNATURE " ", sizeof TRACE_SIGNATURE) != 0)
        return error_hint(error_new("%s is not a graft trace", folder),
                          "name a folder that 'graft record' made; when you copy one, keep its "
                          "hidden file " TRACE_CATALOG_FILE);
    uint64_t version = strtoull(strbuf_text(text) + sizeof TRACE_SIGNATURE, NULL, 10);
    if (version < TRACE_FIRST_VERSION || version > TRACE_VERSION)
        return error_hint(error_new("%s has trace format version %" PRIu64
                                    ", and this graft reads up to version %d",
                                    folder, version, TRACE_VERSION),
                          "read it with a later graft");
    return NULL;
}

struct error *catalog_read(const char *folder, struct registry *registry, struct catalog *catalog)
{
    scoped_free char *path = xformat("%s/" TRACE_CATALOG_FILE, folder);
    scoped_strbuf text = {0};
    TRY(read_text(folder, path, &text));

    catalog->stream_bytes = TRACE_SIZE_UNKNOWN;
    address_names_begin_trace(&registry->address_names);
    struct catalog_parser parser = {.registry = registry,
                                    .catalog = catalog,
                                    .file_start = text.bytes,
                                    .earlier_wait_cost_ns = registry->wait_cost_ns,
                                    .earlier_unkept_cost_ns = registry->unkept_cost_ns};
    size_t line_number = 0;
    while (catalog->whole_bytes < text.length && !parser.is_bad) {
        char *line = text.bytes + catalog->whole_bytes;
        char *end = memchr(line, '\n', text.length - catalog->whole_bytes);
        line_number++;
        if (!end) {
            // No packet needs a line that a writer was in the middle of when it died.
            parser.is_bad = catalog->stream_bytes != TRACE_SIZE_UNKNOWN;
            break;
        }
        *end = '\0';
        parse_line(&parser, line);
        if (!parser.is_bad)
            catalog->whole_bytes = (size_t)(end + 1 - text.bytes);
    }
    if (parser.is_bad)
        catalog->damage = error_new("%s is damaged at line %zu", path, line_number);
    vec_fini(&parser.layouts);
    vec_fini(&parser.subjects);
    return NULL;
}

struct known_class *catalog_parse_class(char *lines, struct registry *registry)
{
    scoped_catalog catalog = {0};
    struct catalog_parser parser = {.registry = registry, .catalog = &catalog, .file_start = lines};
    while (lines && !parser.is_bad)
        parse_line(&parser, strsep(&lines, "\n"));
    vec_fini(&parser.layouts);
    vec_fini(&parser.subjects);
    return parser.is_bad || !catalog.classes.count ? NULL : catalog.classes.items[0];
}

void catalog_fini(struct catalog *catalog)
{
    vec_fini(&catalog->classes);
    error_free(take(catalog->damage));
}
