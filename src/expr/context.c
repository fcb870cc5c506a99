#include "expr/context.h"

#include "abi/backtrace.h"
#include "arch/operands.h"
#include "match/pattern.h"

#include <inttypes.h>
#include <string.h>

enum context_form {
    FORM_ID,
    FORM_PROCNAME,
    FORM_BACKTRACE,
    FORM_CALLER,
    FORM_REGISTERS,
    FORM_MEMORY
};

struct context_type {
    const char *name;
    enum context_form form;
    enum context_kind id;
};

static const struct context_type plain_types[] = {
    {"vtid", FORM_ID, CONTEXT_VTID},     {"vpid", FORM_ID, CONTEXT_VPID},
    {"tid", FORM_ID, CONTEXT_TID},       {"pid", FORM_ID, CONTEXT_PID},
    {"cpu_id", FORM_ID, CONTEXT_CPU_ID}, {"procname", FORM_PROCNAME, 0},
    {"backtrace", FORM_BACKTRACE, 0},    {"caller", FORM_CALLER, 0},
    {"regs", FORM_REGISTERS, 0},
};
static const struct context_type register_type = {"reg", FORM_REGISTERS, 0};
static const struct context_type memory_type = {"memory", FORM_MEMORY, 0};

static struct error *unknown_context(const char *text)
{
    scoped_strbuf names = {0};
    for (size_t i = 0; i < COUNT_OF(plain_types); i++)
        strbuf_format(&names, "%s, ", plain_types[i].name);
    return error_hint(error_usage("--context: there is no context '%s'", text),
                      "there are %sreg:NAME, and TYPE:NAME:ADDRESS as in int:count:0x4040",
                      names.bytes);
}

static struct error *parse_register(const char *name, struct context *context)
{
    context->type = &register_type;
    context->name = name + (*name == '%' || *name == '$');
    struct register_part part;
    if (operands_find_register(context->name, &part))
        return NULL;
    scoped_strbuf names = {0};
    for (const char *const *known = operands_general_registers; *known; known++)
        strbuf_format(&names, "%s%s", names.length ? ", " : "", *known);
    return error_hint(error_usage("--context: there is no register '%s'", name),
                      "there are %s, and their parts", names.bytes);
}

static struct error *parse_memory(struct arena *arena, const char *colon, struct context *context)
{
    const char *name = colon + 1;
    size_t length = syntax_name_length(name);
    if (!length || name[length] != ':' || !name[length + 1])
        return unknown_context(context->text);
    context->type = &memory_type;
    context->type_name = arena_strndup(arena, context->text, (size_t)(colon - context->text));
    context->name = arena_strndup(arena, name, length);

    struct pattern_store store = {.arena = arena};
    struct pattern *place;
    struct error *error = pattern_parse(&store, name + length + 1, &place);
    map_fini(&store.objects);
    TRY(error, "--context");
    if (place->object)
        return error_hint(error_usage("--context: '%s' names an object", place->text),
                          "the address or symbol is one of the file that holds the probe");
    context->symbol = place->name;
    context->offset = place->offset;
    return NULL;
}

struct error *context_parse(struct arena *arena, const char *text, struct context *context)
{
    *context = (struct context){.text = text};
    for (size_t i = 0; i < COUNT_OF(plain_types); i++) {
        if (strcmp(text, plain_types[i].name) == 0) {
            context->type = &plain_types[i];
            return NULL;
        }
    }
    if (strncmp(text, "reg:", strlen("reg:")) == 0)
        return parse_register(text + strlen("reg:"), context);
    const char *colon = pattern_find_separator(text);
    return colon ? parse_memory(arena, colon, context) : unknown_context(text);
}

struct field context_procname_field(const char *name, enum field_role role)
{
    static const struct layout layout = {.kind = LAYOUT_PROCNAME};
    return (struct field){.name = name, .role = role, .layout = &layout};
}

static struct field number_field(const struct scope *scope, const char *name, const char *type,
                                 const struct expr *bits)
{
    struct value value = value_from_bits(scope->arena, type_builtin(type), bits);
    value.name = name;
    return layout_field(scope->values, &value, FIELD_CONTEXT, (struct value_options){0});
}

static struct field register_field(const struct scope *scope, const char *name)
{
    static const struct layout word = {.kind = LAYOUT_ADDRESS, .size = sizeof(uint64_t)};
    struct register_part part;
    operands_find_register(name, &part);
    const struct expr *bits = operands_read_register(scope->arena, &part);
    struct field field = number_field(scope, name, "uint64_t",
                                      expr_extend(scope->arena, bits, 8 * part.size, false));
    field.layout = &word;
    return field;
}

static const struct type *find_type(const struct context *context, const struct scope *scope)
{
    const char *name = context->type_name;
    size_t length = strcspn(name, "*");
    scoped_free char *base =
        xstrndup(name, length && name[length - 1] == ' ' ? length - 1 : length);
    bool is_string = strcmp(base, "string") == 0;
    const struct type *type =
        is_string ? type_builtin("char")
                  : values_find_type(scope->values, scope->declarations, scope->address, base);
    for (size_t stars = is_string + strspn(name + length, "*"); type && stars; stars--)
        type = type_pointer_to(scope->arena, type);
    return type;
}

static bool is_loaded(const struct image *image, uint64_t address)
{
    const struct image_facts *facts = image_facts(image);
    for (size_t i = 0; i < facts->segment_count; i++)
        if (facts->segments[i].p_type == PT_LOAD &&
            address - facts->segments[i].p_vaddr < facts->segments[i].p_memsz)
            return true;
    return false;
}

static const char *data_symbol_at(struct image *image, uint64_t address)
{
    size_t count;
    const struct symbol *symbols = image_own_symbols(image, &count);
    for (size_t i = 0; i < count; i++)
        if (symbols[i].address == address && symbols[i].type == STT_OBJECT)
            return symbols[i].name;
    return NULL;
}

// `variable` gets a type only if DWARF knows one for exactly this place.
static struct error *find_memory(const struct context *context, const struct scope *scope,
                                 struct value *variable, const struct expr **address)
{
    const char *file = image_facts(scope->image)->name, *name = context->symbol;
    if (!name && strcmp(context->type_name, "string") == 0)
        name = data_symbol_at(scope->image, context->offset);
    *address = NULL;
    if (name &&
        debug_info_find_global(values_debug_info(scope->values), scope->address, name, variable))
        *address = context->symbol ? value_address(scope->arena, variable) : NULL;
    else
        variable->type = NULL;
    if (context->symbol && context->offset)
        variable->type = NULL;
    if (*address) {
        *address = expr_offset(scope->arena, *address, (int64_t)context->offset);
        return NULL;
    }

    const struct symbol *symbol =
        context->symbol ? image_find_any_symbol(scope->image, name) : NULL;
    if (context->symbol && (!symbol || symbol->type == STT_TLS))
        return error_usage("--context %s: %s has no global '%s'", context->text, file, name);
    uint64_t place = context->offset + (symbol ? symbol->address : 0);
    if (!is_loaded(scope->image, place))
        return error_hint(
            error_usage("--context %s: %s has nothing at 0x%" PRIx64, context->text, file, place),
            "give the address as nm prints it, not as it is in a running process");
    *address = expr_new(scope->arena, (struct expr){.op = EXPR_ADDRESS, .value = place});
    return NULL;
}

static struct error *add_memory(const struct context *context, const struct scope *scope,
                                struct value_options options, struct fields *fields)
{
    const struct type *type = find_type(context, scope);
    if (!type || !type_size(type))
        return error_hint(
            error_usage("--context %s: there is no type '%s'", context->text, context->type_name),
            "use string, a C type such as int, or a type that DWARF declares");
    struct value variable;
    const struct expr *address;
    TRY(find_memory(context, scope, &variable, &address));
    // A string is the characters at the address, unless a pointer to them is known to be there.
    bool is_text = strcmp(context->type_name, "string") == 0 &&
                   !(variable.type && type_strip(variable.type)->kind == TYPE_POINTER);
    struct value value =
        is_text ? value_from_bits(scope->arena, type, address) : value_at_address(type, address);
    value.name = context->name;
    vec_push(fields, layout_field(scope->values, &value, FIELD_CONTEXT, options));
    return NULL;
}

static const struct layout *frames_layout(enum context_form form, const struct scope *scope)
{
    static const struct layout backtrace = {LAYOUT_BACKTRACE, .count = BACKTRACE_MAX_FRAMES};
    static const struct layout on_top = {LAYOUT_BACKTRACE, sizeof(uint64_t),
                                         .count = CALLER_PLACES};
    static const struct layout unwound = {LAYOUT_BACKTRACE, .count = CALLER_PLACES};
    if (form == FORM_BACKTRACE)
        return &backtrace;
    return scope->kind == SCOPE_CALL ? &on_top : &unwound;
}

struct error *context_add_fields(const struct context *context, const struct scope *scope,
                                 struct value_options options, bool is_at_return,
                                 struct fields *fields)
{
    const struct context_type *type = context->type;
    const char *const one[] = {context->name, NULL};
    switch (type->form) {
    case FORM_ID:
        vec_push(fields, number_field(scope, type->name, "int",
                                      expr_new(scope->arena, (struct expr){.op = EXPR_CONTEXT,
                                                                           .value = type->id})));
        break;
    case FORM_PROCNAME:
        vec_push(fields, context_procname_field(type->name, FIELD_CONTEXT));
        break;
    case FORM_BACKTRACE:
    case FORM_CALLER:
        if (!is_at_return)
            vec_push(fields, (struct field){.name = type->name,
                                            .role = FIELD_CONTEXT,
                                            .layout = frames_layout(type->form, scope)});
        break;
    case FORM_REGISTERS:
        for (const char *const *name = context->name ? one : operands_general_registers; *name;
             name++)
            vec_push(fields, register_field(scope, *name));
        break;
    case FORM_MEMORY:
        return add_memory(context, scope, options, fields);
    }
    return NULL;
}
