#include "reader/catalog.h"

#include "abi/trace.h"
#include "base/file.h"
#include "event/style.h"
#include "event/words.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_CATALOG_BYTES = 1 << 30,
    MAX_SHOWN = 256,
    MAX_DEPTH = 4 * MAX_LAYOUT_DEPTH,
    MAX_WEIGHT = 16 * MAX_PAYLOAD_BYTES,
};

// Layouts share their parts, so a few lines could describe a value that takes years to walk.
struct measured_layout {
    struct layout layout;
    uint64_t weight; // the steps of a walk over it, bar those that the size of a value bounds
    unsigned depth;
    bool is_empty; // its values take no bytes
};

struct catalog_parser {
    struct registry *registry;
    struct catalog *catalog;
    vec(struct measured_layout *) layouts;
    vec(const struct subject *) subjects;
    uint8_t shown[MAX_SHOWN]; // of the fields of the next class
    const char *file_start;
    uint64_t earlier_wait_cost_ns, earlier_unkept_cost_ns; // of the traces before this one
    char *rest;                                            // of the line
    bool is_bad; // once set, what the `next_` functions give is harmless but meaningless
};

static char *next_word(struct catalog_parser *parser)
{
    static char none[1];
    parser->is_bad |= !parser->rest;
    return parser->rest ? strsep(&parser->rest, " ") : none;
}

static uint64_t next_number(struct catalog_parser *parser, uint64_t most)
{
    char *word = next_word(parser), *end;
    uint64_t number = strtoull(word, &end, 0);
    parser->is_bad |= end == word || *end || number > most;
    return parser->is_bad ? 0 : number;
}

static uint32_t next_u32(struct catalog_parser *parser)
{
    return (uint32_t)next_number(parser, UINT32_MAX);
}

// A count of things that follow on the line, each of which takes some of it.
static uint32_t checked_count(struct catalog_parser *parser, uint32_t count)
{
    parser->is_bad |= count > (parser->rest ? strlen(parser->rest) : 0);
    return parser->is_bad ? 0 : count;
}

static unsigned next_choice(struct catalog_parser *parser, const char *const *words)
{
    const char *word = next_word(parser);
    for (unsigned i = 0; words[i]; i++)
        if (strcmp(word, words[i]) == 0)
            return i;
    parser->is_bad = true;
    return 0;
}

static const char *next_text_or_null(struct catalog_parser *parser)
{
    const char *word = next_word(parser);
    if (*word != '=') {
        parser->is_bad |= strcmp(word, "-") != 0;
        return NULL;
    }
    char *text = arena_strdup(&parser->registry->arena, ++word), *end = text;
    for (; *word; word++) {
        if (*word == '%' && word[1] && word[2]) {
            *end++ = (char)strtol((char[]){word[1], word[2], 0}, NULL, 16);
            word += 2;
        } else {
            *end++ = *word;
        }
    }
    *end = '\0';
    return text;
}

static const char *next_text(struct catalog_parser *parser)
{
    const char *text = next_text_or_null(parser);
    return text ? text : "";
}

// Takes the number of an earlier layout, and counts it `times` as a part of `whole`.
static const struct layout *next_part(struct catalog_parser *parser, struct measured_layout *whole,
                                      uint32_t times)
{
    size_t number = next_number(parser, parser->layouts.count);
    if (!number)
        return NULL;
    const struct measured_layout *part = parser->layouts.items[number - 1];
    if (whole->layout.kind == LAYOUT_SEQUENCE && !part->is_empty)
        times = 1;
    whole->weight += part->weight * (times ? times : 1);
    whole->is_empty &= part->is_empty || !times;
    if (whole->depth <= part->depth)
        whole->depth = part->depth + 1;
    parser->is_bad |= whole->weight > MAX_WEIGHT || whole->depth > MAX_DEPTH;
    return &part->layout;
}

static bool is_sound(const struct layout *layout)
{
    uint32_t size = layout->size;
    switch (layout->kind) {
    case LAYOUT_INTEGER:
    case LAYOUT_BOOL:
    case LAYOUT_ENUM:
        return size && size <= 16 && !(size & (size - 1));
    case LAYOUT_ADDRESS:
        return size == 8;
    case LAYOUT_FLOAT:
        return size == 4 || size == 8;
    case LAYOUT_ARRAY:
    case LAYOUT_SEQUENCE:
    case LAYOUT_POINTER:
    case LAYOUT_OPTIONAL:
        return layout->element != NULL;
    default:
        return true;
    }
}

static void parse_members(struct catalog_parser *parser, struct measured_layout *measured)
{
    uint32_t count = checked_count(parser, measured->layout.count);
    struct member *members = arena_alloc(&parser->registry->arena, count, sizeof *members);
    for (uint32_t i = 0; i < count; i++) {
        members[i].name = next_text(parser);
        members[i].layout = next_part(parser, measured, 1);
        parser->is_bad |= !members[i].layout;
    }
    measured->layout.members = members;
}

static void parse_enumerators(struct catalog_parser *parser, struct layout *layout)
{
    uint32_t count = checked_count(parser, layout->count);
    struct enumerator *all = arena_alloc(&parser->registry->arena, count, sizeof *all);
    for (uint32_t i = 0; i < count; i++) {
        all[i].name = next_text(parser);
        all[i].value = next_number(parser, UINT64_MAX);
    }
    layout->enumerators = all;
}

static void parse_layout(struct catalog_parser *parser)
{
    struct measured_layout *measured = arena_new(&parser->registry->arena, struct measured_layout);
    struct layout *layout = &measured->layout;
    layout->kind = next_choice(parser, layout_kind_words);
    layout->size = next_u32(parser);
    layout->is_signed = next_number(parser, 1);
    layout->is_char = next_number(parser, 1);
    layout->is_cut = next_number(parser, 1);
    layout->count = next_u32(parser);

    bool repeats = layout->kind == LAYOUT_ARRAY || layout->kind == LAYOUT_SEQUENCE;
    measured->weight = 1;
    measured->is_empty = layout->kind == LAYOUT_STRUCT || layout->kind == LAYOUT_ARRAY ||
                         (layout->kind == LAYOUT_CHARS && !layout->count);
    bool was_empty = measured->is_empty;
    layout->element = next_part(parser, measured, repeats ? layout->count : 1);
    if (!repeats)
        measured->is_empty = was_empty; // a stray element is not stored
    if (layout->kind == LAYOUT_STRUCT)
        parse_members(parser, measured);
    else if (layout->kind == LAYOUT_ENUM)
        parse_enumerators(parser, layout);
    else if (layout->kind == LAYOUT_POINTER && parser->rest)
        layout->is_object = next_number(parser, 1);
    parser->is_bad |= !is_sound(layout);
    vec_push(&parser->layouts, measured);
}

static void parse_style(struct catalog_parser *parser)
{
    const struct style *style = style_find(next_word(parser));
    struct layout *layout = parser->layouts.count ? &(*vec_last(&parser->layouts))->layout : NULL;
    if (layout && style_fits(style, layout))
        layout->style = style;
}

static void parse_shown(struct catalog_parser *parser)
{
    size_t index = next_number(parser, MAX_SHOWN - 1);
    parser->shown[index] = (uint8_t)next_choice(parser, field_showing_words);
}

static void parse_subject(struct catalog_parser *parser)
{
    struct subject *subject = arena_new(&parser->registry->arena, struct subject);
    subject->name = next_text(parser);
    subject->symbol = next_text_or_null(parser);
    subject->object = next_text_or_null(parser);
    subject->address = next_number(parser, UINT64_MAX);
    subject->is_entry_only = next_number(parser, 1);
    subject->alias_count = checked_count(parser, next_u32(parser));
    const char **aliases =
        arena_alloc(&parser->registry->arena, subject->alias_count, sizeof *aliases);
    for (uint32_t i = 0; i < subject->alias_count; i++)
        aliases[i] = next_text(parser);
    subject->aliases = aliases;
    subject->is_inlined = parser->rest && next_number(parser, 1);
    vec_push(&parser->subjects, subject);
}

static void parse_class(struct catalog_parser *parser)
{
    struct event_class *class = arena_new(&parser->registry->arena, struct event_class);
    uint32_t id = next_u32(parser);
    class->kind = next_choice(parser, event_kind_words);
    class->name = next_text(parser);
    size_t subject = next_number(parser, parser->subjects.count);
    class->field_count = checked_count(parser, next_u32(parser));

    struct field *fields =
        arena_alloc(&parser->registry->arena, class->field_count, sizeof *fields);
    struct measured_layout payload = {0};
    for (struct field *field = fields; field < fields + class->field_count; field++) {
        field->name = next_text(parser);
        field->role = next_choice(parser, field_role_words);
        field->layout = next_part(parser, &payload, 1);
        field->is_guessed = next_number(parser, 1);
        field->is_checked = next_number(parser, 1);
        field->shown = field - fields < MAX_SHOWN ? parser->shown[field - fields] : SHOWN_NAMED;
        parser->is_bad |= !field->layout;
    }
    memset(parser->shown, 0, sizeof parser->shown);
    parser->is_bad |= !subject || id != parser->catalog->classes.count;
    if (parser->is_bad)
        return;
    class->subject = parser->subjects.items[subject - 1];
    class->fields = fields;
    registry_declare(parser->registry, &parser->catalog->classes, class);
}

static void parse_skipped(struct catalog_parser *parser)
{
    struct skipped skipped = {.function = next_text(parser)};
    skipped.object = next_text_or_null(parser);
    skipped.reason = next_text(parser);
    if (!parser->is_bad)
        vec_push(&parser->registry->skipped, skipped);
}

static void parse_untraced(struct catalog_parser *parser)
{
    struct untraced untraced = {.pid = (int32_t)next_u32(parser)};
    untraced.object = next_text(parser);
    untraced.reason = next_text(parser);
    if (!parser->is_bad)
        vec_push(&parser->registry->untraced, untraced);
}

static void parse_code(struct catalog_parser *parser)
{
    struct code_name name = {.pid = (int32_t)next_u32(parser)};
    name.address = next_number(parser, UINT64_MAX);
    name.function = next_text_or_null(parser);
    name.file = next_text_or_null(parser);
    name.line = next_u32(parser);
    name.stand_in = parser->rest ? next_text(parser) : NULL;
    if (!parser->is_bad)
        registry_name_code(parser->registry, &name);
}

static void parse_symbol(struct catalog_parser *parser)
{
    struct symbol_name symbol = {.object = next_u32(parser)};
    symbol.address = next_number(parser, UINT64_MAX);
    symbol.size = next_number(parser, UINT64_MAX);
    symbol.is_function = next_number(parser, 1);
    symbol.name = next_text(parser);
    if (!parser->is_bad)
        address_names_add_symbol(&parser->registry->address_names, &symbol);
}

static void parse_mapping(struct catalog_parser *parser)
{
    struct object_mapping mapping = {.pid = (int32_t)next_u32(parser)};
    mapping.object = next_u32(parser);
    mapping.start = next_number(parser, UINT64_MAX);
    mapping.end = next_number(parser, UINT64_MAX);
    mapping.bias = next_number(parser, UINT64_MAX);
    mapping.from_ns = next_number(parser, UINT64_MAX);
    mapping.until_ns = next_number(parser, UINT64_MAX) ?: UINT64_MAX;
    if (!parser->is_bad)
        address_names_add_mapping(&parser->registry->address_names, &mapping);
}

static void parse_clock(struct catalog_parser *parser)
{
    parser->catalog->clock_offset_ns = next_number(parser, INT64_MAX);
    parser->registry->address_names.clock_offset_ns = parser->catalog->clock_offset_ns;
}

static void note_cost(struct catalog_parser *parser, struct cost cost)
{
    if (!parser->is_bad)
        registry_note_cost(parser->registry, &parser->catalog->classes, &cost);
}

static void parse_cost(struct catalog_parser *parser)
{
    note_cost(parser, (struct cost){COST_OF_EVENT, .ns = next_u32(parser)});
}

static void parse_class_cost(struct catalog_parser *parser)
{
    uint32_t id = next_u32(parser);
    parser->is_bad |= id >= parser->catalog->classes.count;
    note_cost(parser, (struct cost){COST_OF_CLASS, id, next_u32(parser)});
}

static void parse_wait_cost(struct catalog_parser *parser)
{
    uint64_t ns = parser->earlier_wait_cost_ns + next_number(parser, UINT64_MAX);
    note_cost(parser, (struct cost){COST_OF_WAITS, .ns = ns});
}

static void parse_unkept_cost(struct catalog_parser *parser)
{
    uint64_t ns = parser->earlier_unkept_cost_ns + next_number(parser, UINT64_MAX);
    note_cost(parser, (struct cost){COST_OF_UNKEPT, .ns = ns});
}

static void parse_command(struct catalog_parser *parser)
{
    if (!parser->registry->command.count)
        while (parser->rest)
            vec_push(&parser->registry->command, next_text(parser));
}

static void parse_size(struct catalog_parser *parser)
{
    const char *word = parser->rest;
    parser->is_bad |= !word || strlen(word) != strlen("0x") + 16;
    uint64_t bytes = next_number(parser, UINT64_MAX);
    if (parser->is_bad)
        return;
    parser->catalog->stream_bytes = bytes;
    parser->catalog->size_digits_at = (size_t)(word - parser->file_start) + strlen("0x");
}

static const struct record {
    const char *name;
    void (*parse)(struct catalog_parser *parser);
} records[] = {
    {"class", parse_class},
    {"layout", parse_layout},
    {"style", parse_style},
    {"shown", parse_shown},
    {"subject", parse_subject},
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
    const char *name = next_word(parser);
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
