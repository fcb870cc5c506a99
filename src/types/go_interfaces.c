// What one of Go's interfaces may hold. Its first word leads to the runtime's description of the
// dynamic type, and its second is the value if that is a pointer, or else points to the value.
//
// Any of a program's thousands of types may turn up, so only the likeliest become alternatives: for
// an interface with methods, those that the compiler has converted to it. Of any other type a probe
// reads the name from the runtime's description, and the value if it is a number or a string.
#include "image/cursor.h"
#include "types/dwarf_go.h"

#include <string.h>

enum { WORD = 8 };

// In the runtime's description of a type.
enum { FLAGS_AT = 20, KIND_AT = 23, NAME_AT = 40, POINTER_TO_AT = 44, DESCRIPTION_BYTES = 48 };
enum { KIND_MASK = 31, NAME_HAS_STAR = 2 };
enum { IS_DIRECT = 32 }; // in its kind, and from Go 1.26 in its flags

// How many types are described in full, and in the briefer forms of the same interface.
static const size_t most_types[] = {64, 12};

// The keys that are no addresses.
enum { KEY_NIL, KEY_NIL_POINTER, KEY_MESSAGE };

// Each starts with its whole message.
static const char *const message_types[] = {"*errors.errorString", "*fmt.wrapError",
                                            "*fmt.wrapErrors"};

// These come first, in this order.
static const char *const usual_types[] = {
    "syscall.Errno",    "string",           "int",         "bool", "float64",
    "*io/fs.PathError", "*os.SyscallError", "*net.OpError"};
enum { LEAST_TYPES = 5 }; // of those, which the briefest form still has

struct go_held_type {
    const char *name; // as DWARF has it, with the paths of packages
    Dwarf_Die die;
    bool is_pointer; // to the type of `die`
    unsigned rank;
    size_t order;
};

struct go_held_types {
    VEC_OF(struct go_held_type *);
};

struct go_index {
    uint64_t start, end;        // of the runtime's descriptions
    struct map by_name;         // -> struct go_held_type
    struct map by_interface;    // its name -> struct go_held_types
    struct go_held_types empty; // for an interface with no methods
};

void go_interfaces_free(struct go_index *index)
{
    if (!index)
        return;
    map_each (entry, &index->by_interface)
        vec_fini((struct go_held_types *)entry->value);
    map_fini(&index->by_interface);
    map_fini(&index->by_name);
    vec_fini(&index->empty);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

enum { RANK_MAIN = COUNT_OF(usual_types), RANK_BUILT_IN, RANK_MODULE, RANK_OTHER };

static unsigned rank_of(const char *name, uint64_t kind)
{
    for (unsigned i = 0; i < COUNT_OF(usual_types); i++)
        if (strcmp(name, usual_types[i]) == 0)
            return i;
    const char *bare = name + strspn(name, "*[]");
    if (starts_with(bare, "main."))
        return RANK_MAIN;
    if (!strchr(name, '.') && (kind <= GO_COMPLEX128 || kind == GO_MAP ||
                               (kind == GO_SLICE && !strpbrk(name + strlen("[]"), "[*("))))
        return RANK_BUILT_IN;
    // Outside the standard library, a package's path starts with a host.
    size_t first = strcspn(bare, "/[ ");
    return bare[first] == '/' && memchr(bare, '.', first) ? RANK_MODULE : RANK_OTHER;
}

// The address of the runtime's description, or its offset among them; 0 if there is none.
static uint64_t read_runtime_type(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr number;
    return dwarf_formaddr(dwarf_attr(die, GO_AT_RUNTIME_TYPE, &attribute), &number) == 0 ? number
                                                                                         : 0;
}

static void add_type(struct debug_info *info, struct go_index *index, struct go_held_type type,
                     uint64_t kind)
{
    if (map_get_text(&index->by_name, type.name))
        return;
    type.rank = rank_of(type.name, kind);
    type.order = index->by_name.count;
    struct go_held_type *kept = arena_copy(&info->arena, &type, 1, sizeof type);
    map_put_text(&index->by_name, type.name, kept);
    if (type.rank < RANK_OTHER)
        vec_push(&index->empty, kept);
}

// Older DWARF lacks a pointer that only interfaces hold, but has what it points to.
static void add_types(struct debug_info *info, struct go_index *index, Dwarf_Die *root)
{
    scoped_vec vec(struct go_held_type) pointers = {0};
    die_each_child (child, root) {
        uint64_t kind;
        if (!read_runtime_type(child) || !die_number(child, GO_AT_KIND, &kind) ||
            kind == GO_INTERFACE)
            continue;
        const char *name = die_text(child, DW_AT_name);
        if (!name)
            continue;
        add_type(info, index, (struct go_held_type){name, .die = *child}, kind);
        if (kind == GO_STRUCT && !strchr(name, ' '))
            vec_push(&pointers, (struct go_held_type){arena_format(&info->arena, "*%s", name),
                                                      *child, .is_pointer = true});
    }
    vec_each (pointer, &pointers)
        add_type(info, index, *pointer, GO_POINTER);
}

// The compiler names a table of methods "go:itab.TYPE,INTERFACE". Either may have commas.
static void add_method_table(struct debug_info *info, struct go_index *index, const char *symbol)
{
    if (!starts_with(symbol, "go:itab.") && !starts_with(symbol, "go.itab."))
        return;
    scoped_free char *pair = xstrdup(symbol + strlen("go:itab."));
    for (char *comma = strchr(pair, ','); comma; comma = strchr(comma + 1, ',')) {
        *comma = '\0';
        struct go_held_type *type = map_get_text(&index->by_name, pair);
        *comma = ',';
        if (!type)
            continue;
        struct go_held_types *types = map_get_text(&index->by_interface, comma + 1);
        if (!types) {
            types = arena_new(&info->arena, struct go_held_types);
            map_put_text(&index->by_interface, comma + 1, types);
        }
        vec_push(types, type);
        return;
    }
}

static struct go_index *find_index(struct debug_info *info, Dwarf_Die *die)
{
    if (info->go_index)
        return info->go_index;
    struct go_index *index = info->go_index = arena_new(&info->arena, struct go_index);
    const struct symbol *start = image_find_any_symbol(info->image, "runtime.types");
    const struct symbol *end = image_find_any_symbol(info->image, "runtime.etypes");
    Dwarf_Die root;
    if (!start || !end || !dwarf_diecu(die, &root, NULL, NULL))
        return index;
    index->start = start->address;
    index->end = end->address;
    add_types(info, index, &root);
    size_t count = 0;
    const struct symbol *symbols = image_own_symbols(info->image, &count);
    if (!image_find_symbol(info->image, "runtime.types"))
        symbols = image_debug_symbols(info->image, &count);
    for (size_t i = 0; i < count; i++)
        add_method_table(info, index, symbols[i].name);
    return index;
}

struct description {
    uint64_t address;
    const char *name; // as %T prints it
    bool is_direct;
};

static bool read_description(struct debug_info *info, const struct type *type, uint64_t address,
                             struct description *found)
{
    const struct go_index *index = info->go_index;
    const uint8_t *bytes = image_bytes(info->image, address, DESCRIPTION_BYTES);
    if (!bytes || address < index->start || address >= index->end ||
        (bytes[KIND_AT] & KIND_MASK) != type->go_kind)
        return false;
    uint32_t name_at;
    memcpy(&name_at, bytes + NAME_AT, sizeof name_at);
    struct byte_cursor name = cursor_at(info->image, index->start + name_at + 1);
    uint64_t length = cursor_uleb128(&name);
    size_t star = !!(bytes[FLAGS_AT] & NAME_HAS_STAR);
    const char *text = (const char *)image_bytes(info->image, name.address, length);
    // The two names differ only in the paths of packages.
    if (!text || length <= star || length > UINT16_MAX || !*type->name ||
        text[length - 1] != type->name[strlen(type->name) - 1])
        return false;
    *found = (struct description){
        address, arena_format(&info->arena, "%.*s", (int)(length - star), text + star),
        (bytes[KIND_AT] | bytes[FLAGS_AT]) & IS_DIRECT};
    return true;
}

// Returns the type, or NULL. By the version and the linker, DWARF has the address of its
// description or the offset.
static const struct type *find_description(struct debug_info *info, struct go_held_type *held,
                                           struct description *found)
{
    const struct type *type = types_read(info, &held->die, LANGUAGE_GO);
    uint64_t number = read_runtime_type(&held->die), start = info->go_index->start;
    if (!read_description(info, type, start + number, found) &&
        !read_description(info, type, number, found))
        return NULL;
    if (!held->is_pointer)
        return type;
    struct byte_cursor bytes = cursor_at(info->image, found->address + POINTER_TO_AT);
    uint64_t offset = cursor_unsigned(&bytes, sizeof(uint32_t));
    struct type pointer = {TYPE_POINTER, held->name, .size = WORD, .go_kind = GO_POINTER,
                           .target = type};
    return offset && read_description(info, &pointer, start + offset, found)
               ? type_new(&info->arena, pointer)
               : NULL;
}

static const struct expr *load_at(struct arena *arena, const struct expr *address, int64_t offset,
                                  uint32_t size)
{
    return expr_load(arena, expr_offset(arena, address, offset), size);
}

static const struct expr *with(struct arena *arena, enum expr_op op, const struct expr *a,
                               uint64_t b)
{
    return expr_binary(arena, op, a, expr_constant(arena, b));
}

// A name is a byte of flags, its length in groups of 7 bits, and its text. A type that was made at
// run time, or is of another module, has its name elsewhere.
static const struct type *name_type(struct arena *arena, const struct go_index *index,
                                    const struct expr *description)
{
    const struct expr *start =
        expr_new(arena, (struct expr){.op = EXPR_ADDRESS, .value = index->start});
    const struct expr *is_own =
        with(arena, EXPR_LESS, expr_binary(arena, EXPR_SUBTRACT, description, start),
             index->end - index->start);
    const struct expr *name =
        expr_binary(arena, EXPR_ADD, start, load_at(arena, description, NAME_AT, 4));
    name = expr_binary(arena, EXPR_DIVIDE, name, is_own); // by 0 it is unavailable
    const struct expr *star =
        with(arena, EXPR_SHIFT_RIGHT,
             with(arena, EXPR_AND, load_at(arena, description, FLAGS_AT, 1), NAME_HAS_STAR), 1);
    const struct expr *low = load_at(arena, name, 1, 1);
    const struct expr *is_long = with(arena, EXPR_SHIFT_RIGHT, low, 7);
    const struct expr *long_length =
        expr_binary(arena, EXPR_OR, with(arena, EXPR_AND, low, 0x7f),
                    with(arena, EXPR_SHIFT_LEFT, load_at(arena, name, 2, 1), 7));
    return go_types_text(
        arena, 2UL * WORD,
        expr_binary(arena, EXPR_ADD, expr_offset(arena, name, 2),
                    expr_binary(arena, EXPR_ADD, is_long, star)),
        expr_binary(arena, EXPR_SUBTRACT, expr_select(arena, is_long, long_length, low), star));
}

static const struct type *plain_string(struct arena *arena)
{
    return go_types_text(arena, 2UL * WORD, expr_self(arena, 0, WORD),
                         expr_self(arena, WORD, WORD));
}

static const struct type *only_data(struct arena *arena)
{
    struct type word = {
        .kind = TYPE_POINTER, .size = WORD, .target = type_builtin("void"), .style = "nil"};
    struct type_member members[] = {{"data", type_new(arena, word), .offset = WORD}, go_left_out()};
    return go_new_struct(arena, "value", 2UL * WORD, members, COUNT_OF(members), NULL);
}

static const struct type *value_by_kind(struct arena *arena, const struct expr *description)
{
    static const char *const numbers[] = {
        [GO_BOOL] = "bool",       [GO_INT] = "long",        [GO_INT8] = "int8_t",
        [GO_INT16] = "int16_t",   [GO_INT32] = "int32_t",   [GO_INT64] = "int64_t",
        [GO_UINT] = "size_t",     [GO_UINT8] = "uint8_t",   [GO_UINT16] = "uint16_t",
        [GO_UINT32] = "uint32_t", [GO_UINT64] = "uint64_t", [GO_UINTPTR] = "uintptr_t",
        [GO_FLOAT32] = "float",   [GO_FLOAT64] = "double"};
    const struct expr *data = expr_self(arena, WORD, WORD);
    struct variant_alternative all[COUNT_OF(numbers) + 2] = {
        {"other", only_data(arena), .is_default = true}};
    for (size_t kind = GO_BOOL; kind < COUNT_OF(numbers); kind++)
        all[kind] = (struct variant_alternative){numbers[kind], type_builtin(numbers[kind]),
                                                 .address = data, .key = kind};
    all[COUNT_OF(numbers)] = (struct variant_alternative){"string", plain_string(arena),
                                                          .address = data, .key = GO_STRING};
    // A pointer that is nil gets a kind that no type has.
    enum { KIND_NIL = GO_POINTER + KIND_MASK + 1 };
    all[COUNT_OF(numbers) + 1] =
        (struct variant_alternative){"nil", .key = KIND_NIL, .showing = ALTERNATIVE_NULL};
    const struct expr *kind =
        with(arena, EXPR_AND, load_at(arena, description, KIND_AT, 1), KIND_MASK);
    struct variant variant = {
        .selector = expr_select(arena, data, kind, with(arena, EXPR_ADD, kind, KIND_MASK + 1)),
        .alternatives = arena_copy(arena, all, COUNT_OF(all), sizeof *all),
        .count = COUNT_OF(all)};
    struct type_body *body;
    struct type_member cut = go_left_out();
    const struct type *type = go_new_struct(arena, "value", 2UL * WORD, &cut, 1, &body);
    body->variant = arena_copy(arena, &variant, 1, sizeof variant);
    return type;
}

static struct variant_alternative otherwise(struct arena *arena, const struct type *name,
                                            const struct type *value)
{
    struct type_member members[] = {{.name = "type", .type = name},
                                    {.name = "value", .type = value}};
    return (struct variant_alternative){
        "other", go_new_struct(arena, "other", 2UL * WORD, members, COUNT_OF(members), NULL),
        .is_default = true};
}

// A pointer that is nil gets a key of its own, and so counts among the other types.
static const struct expr *make_selector(struct debug_info *info, const struct expr *description)
{
    struct arena *arena = &info->arena;
    const struct expr *bias = expr_new(arena, (struct expr){.op = EXPR_ADDRESS});
    const struct expr *address = expr_binary(arena, EXPR_SUBTRACT, description, bias),
                      *key = address;
    for (size_t i = 0; i < COUNT_OF(message_types); i++) {
        struct go_held_type *type = map_get_text(&info->go_index->by_name, message_types[i]);
        struct description found;
        if (type && find_description(info, type, &found))
            key = expr_select(arena, with(arena, EXPR_EQUAL, address, found.address),
                              expr_constant(arena, KEY_MESSAGE), key);
    }
    key = expr_select(arena, expr_self(arena, WORD, WORD), key,
                      expr_constant(arena, KEY_NIL_POINTER));
    return expr_select(arena, expr_self(arena, 0, WORD), key, expr_constant(arena, KEY_NIL));
}

static bool has_message(const struct go_held_type *type)
{
    for (size_t i = 0; i < COUNT_OF(message_types); i++)
        if (strcmp(type->name, message_types[i]) == 0)
            return true;
    return false;
}

static bool describe_held(struct debug_info *info, struct go_held_type *dynamic,
                          const struct expr *data, struct variant_alternative *held)
{
    struct description found;
    const struct type *type = has_message(dynamic) ? NULL : find_description(info, dynamic, &found);
    if (!type)
        return false;
    *held = (struct variant_alternative){found.name, type, .key = found.address,
                                         .showing = ALTERNATIVE_TYPED};
    if (type->go_kind == GO_POINTER && type->target->kind != TYPE_VOID)
        held->type = type->target;
    if (held->type == type && found.is_direct)
        held->offset = WORD;
    else
        held->address = data;
    return true;
}

static int compare_ranks(const void *a, const void *b)
{
    const struct go_held_type *first = *(struct go_held_type *const *)a;
    const struct go_held_type *second = *(struct go_held_type *const *)b;
    return first->rank != second->rank ? COMPARE(first->rank, second->rank)
                                       : COMPARE(first->order, second->order);
}

const struct variant *go_interfaces_describe(struct debug_info *info, Dwarf_Die *die,
                                             const char *name, bool has_methods)
{
    struct arena *arena = &info->arena;
    struct go_index *index = find_index(info, die);
    if (starts_with(name, "go.shape.interface { Error() string }"))
        name = "error";
    const struct expr *first = expr_self(arena, 0, WORD), *data = expr_self(arena, WORD, WORD);
    const struct expr *description = has_methods ? load_at(arena, first, WORD, WORD) : first;
    const struct type *dynamic_name = name_type(arena, index, description);

    scoped_vec vec(struct variant_alternative) all = {0};
    vec_push(&all,
             (struct variant_alternative){"nil", .key = KEY_NIL, .showing = ALTERNATIVE_NULL});
    vec_push(&all, otherwise(arena, dynamic_name, value_by_kind(arena, description)));
    if (!has_methods || strcmp(name, "error") == 0)
        vec_push(&all,
                 (struct variant_alternative){"error", plain_string(arena), .address = data,
                                              .key = KEY_MESSAGE, .showing = ALTERNATIVE_TYPED});
    size_t fixed = all.count, least = fixed;
    struct go_held_types *types =
        has_methods ? map_get_text(&index->by_interface, name) : &index->empty;
    if (types)
        vec_sort(types, compare_ranks);
    for (size_t i = 0; types && i < types->count && all.count < fixed + most_types[0]; i++) {
        struct variant_alternative held;
        if (!describe_held(info, types->items[i], data, &held))
            continue;
        vec_push(&all, held);
        least += types->items[i]->rank < LEAST_TYPES;
    }

    struct variant *forms = arena_alloc(arena, COUNT_OF(most_types) + 1, sizeof *forms);
    const struct expr *selector = make_selector(info, description);
    for (size_t i = 0; i < COUNT_OF(most_types); i++) {
        size_t count = all.count < fixed + most_types[i] ? all.count : fixed + most_types[i];
        forms[i] =
            (struct variant){.selector = selector,
                             .alternatives = arena_copy(arena, all.items, count, sizeof *all.items),
                             .count = count,
                             .brief = &forms[i + 1]};
    }
    all.items[1] = otherwise(arena, dynamic_name, only_data(arena));
    forms[COUNT_OF(most_types)] =
        (struct variant){.selector = selector,
                         .alternatives = arena_copy(arena, all.items, least, sizeof *all.items),
                         .count = least};
    return forms;
}

bool go_is_error(const struct type *type)
{
    return type->go_kind == GO_INTERFACE && strcmp(type->name, "error") == 0;
}
