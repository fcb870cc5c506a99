#include "types/mangled.h"

#include "base/map.h"
#include "types/mangled_types.h"

#include <string.h>

struct mangled_names {
    struct image *image;
    struct arena arena;
    bool has_scopes;
    struct map classes, namespaces;
    struct map objects; // the types that some function takes by a pointer or reference to const
};

struct mangled_names *mangled_names_new(struct image *image)
{
    struct mangled_names *names = xcalloc(1, sizeof *names);
    names->image = image;
    return names;
}

void mangled_names_free(struct mangled_names *names)
{
    arena_fini(&names->arena);
    map_fini(&names->classes);
    map_fini(&names->objects);
    map_fini(&names->namespaces);
    free(names);
}

// A function's name, taken apart.
struct parts {
    node *type;      // FUNCTION_TYPE
    node *arguments; // of the function template, or NULL
    node *scope;     // NULL at the top level
    node *last;      // the unqualified name
    bool is_local;   // inside another function, and so the method of a local class
    bool is_thunk, is_qualified, is_const, is_for_rvalue, has_abi_tag;
};

static void split_name(node *name, struct parts *parts)
{
    for (;;) {
        switch (name->type) {
        case NODE(CONST_THIS):
        case NODE(VOLATILE_THIS):
        case NODE(RESTRICT_THIS):
        case NODE(REFERENCE_THIS):
        case NODE(RVALUE_REFERENCE_THIS):
            parts->is_qualified = true;
            parts->is_const |= name->type == NODE(CONST_THIS);
            parts->is_for_rvalue |= name->type == NODE(RVALUE_REFERENCE_THIS);
            name = left(name);
            break;
        case NODE(TEMPLATE):
            parts->arguments = right(name);
            name = left(name);
            break;
        case NODE(TAGGED_NAME):
            parts->has_abi_tag = true;
            name = left(name);
            break;
        case NODE(QUAL_NAME):
            parts->scope = left(name);
            name = right(name);
            break;
        case NODE(LOCAL_NAME):
            parts->is_local = true;
            name = right(name);
            break;
        case NODE(DEFAULT_ARG):
            name = name->u.s_unary_num.sub;
            break;
        default:
            parts->last = name;
            return;
        }
    }
}

static bool split(node *tree, struct parts *parts)
{
    *parts = (struct parts){0};
    for (; tree && tree->type != NODE(TYPED_NAME); tree = left(tree)) {
        if (tree->type == NODE(THUNK) || tree->type == NODE(VIRTUAL_THUNK) ||
            tree->type == NODE(COVARIANT_THUNK))
            parts->is_thunk = true;
        else if (tree->type != NODE(CLONE) && tree->type != NODE(TRANSACTION_CLONE) &&
                 tree->type != NODE(NONTRANSACTION_CLONE))
            return false;
    }
    if (!tree || right(tree)->type != NODE(FUNCTION_TYPE))
        return false;
    parts->type = right(tree);
    split_name(left(tree), parts);
    return true;
}

static node *parse(const char *symbol, void **memory)
{
    bool is_mangled = strncmp(symbol, "_Z", 2) == 0;
    return is_mangled ? cplus_demangle_v3_components(symbol, DMGL_ANSI | DMGL_PARAMS, memory)
                      : NULL;
}

static bool is_structor(const struct parts *parts)
{
    return parts->last->type == NODE(CTOR) || parts->last->type == NODE(DTOR);
}

enum membership { MEMBER_UNKNOWN, MEMBER_STATIC, MEMBER_METHOD, MEMBER_OF_NAMESPACE };

static bool is_one_of(const char *word, const char *list)
{
    size_t length = strlen(word);
    for (const char *at = list; *at && (at = strstr(at, word)); at++)
        if (at > list && at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

static bool is_conversion(const struct parts *parts)
{
    return parts->last->type == NODE(CONVERSION) || parts->last->type == NODE(CAST);
}

// An operator has a fixed number of operands, so one that its parameters lack is `this`.
static enum membership operator_membership(struct tree_reader *reader, const struct parts *parts)
{
    const char *text = tree_text(reader, parts->last);
    if (!text || strlen(text) <= strlen("operator"))
        return MEMBER_UNKNOWN;
    const char *symbol = text + strlen("operator");
    if (symbol[0] == ' ')
        return is_one_of(symbol + 1, " new new[] delete delete[] ") ? MEMBER_STATIC
                                                                    : MEMBER_UNKNOWN;
    size_t count = 0;
    for (node *list = right(parts->type); list && left(list); list = right(list), count++)
        if (left(list)->type == NODE(PACK_EXPANSION) && strcmp(symbol, "()") != 0)
            return MEMBER_UNKNOWN;
    if (count == 0 || is_one_of(symbol, " () [] = -> "))
        return MEMBER_METHOD;
    if (count == 2 || is_one_of(symbol, " ! ~ "))
        return MEMBER_OF_NAMESPACE;
    if (is_one_of(symbol, " ++ -- "))
        return left(right(parts->type))->type == NODE(BUILTIN_TYPE) ? MEMBER_METHOD
                                                                    : MEMBER_OF_NAMESPACE;
    return is_one_of(symbol, " + - * & ") ? MEMBER_UNKNOWN : MEMBER_METHOD;
}

static enum membership membership(struct tree_reader *reader, const struct parts *parts)
{
    if (parts->is_qualified || parts->is_thunk || is_structor(parts) || is_conversion(parts))
        return MEMBER_METHOD;
    if (!parts->scope)
        return MEMBER_STATIC;
    return parts->last->type == NODE(OPERATOR) ? operator_membership(reader, parts)
                                               : MEMBER_UNKNOWN;
}

struct parameter mangled_this(struct mangled_names *names, const char *scope)
{
    const struct type *class =
        type_new(&names->arena, (struct type){.kind = TYPE_STRUCT, .name = scope ? scope : "?"});
    return (struct parameter){"this", type_pointer_to(&names->arena, class), true, true};
}

static bool may_take_table(const node *last)
{
    if (last->type == NODE(CTOR))
        return last->u.s_ctor.kind != gnu_v3_complete_object_ctor;
    return last->type == NODE(DTOR) && last->u.s_dtor.kind == gnu_v3_base_object_dtor;
}

// gcc's one body for all variants of a constructor or destructor takes a flag as well.
static bool is_unified(const node *last)
{
    return (last->type == NODE(CTOR) && last->u.s_ctor.kind == gnu_v3_unified_ctor) ||
           (last->type == NODE(DTOR) && last->u.s_dtor.kind == gnu_v3_unified_dtor);
}

// A name gives the result of a template, and implies those of the operators below.
static const struct type *read_result(struct tree_reader *reader, const struct parts *parts,
                                      enum membership member)
{
    if (is_structor(parts))
        return type_builtin("void");
    if (is_conversion(parts))
        return tree_type(reader, left(parts->last));
    if (left(parts->type))
        return tree_type(reader, left(parts->type));
    const char *text = parts->last->type == NODE(OPERATOR) && member == MEMBER_STATIC
                           ? tree_text(reader, parts->last)
                           : NULL;
    if (text && strncmp(text, "operator new", strlen("operator new")) == 0)
        return type_pointer_to(reader->arena, type_builtin("void"));
    return text && strncmp(text, "operator delete", strlen("operator delete")) == 0
               ? type_builtin("void")
               : NULL;
}

bool mangled_read(struct mangled_names *names, const char *symbol,
                  struct mangled_function *function)
{
    scoped_free void *memory = NULL;
    struct parts parts;
    if (!split(parse(symbol, &memory), &parts))
        return false;
    struct tree_reader reader = {&names->arena, parts.arguments, 0};
    scoped_vec struct type_list types = {0};
    tree_parameters(&reader, right(parts.type), &types);
    enum membership member = membership(&reader, &parts);
    *function = (struct mangled_function){
        .scope = parts.scope ? tree_text(&reader, parts.scope) : NULL,
        .may_take_table = may_take_table(parts.last),
        .has_abi_tag = parts.has_abi_tag,
        .is_local = parts.is_local,
        .is_for_rvalue = parts.is_for_rvalue,
        .is_incomplete = types.is_broken || is_unified(parts.last),
    };
    struct parameter *parameters = arena_alloc(&names->arena, types.count + 1, sizeof *parameters);
    size_t count = 0;
    if (member == MEMBER_METHOD)
        parameters[count++] = mangled_this(names, function->scope);
    vec_each (type, &types)
        parameters[count++].type = *type;
    function->signature = (struct signature){
        .source = SOURCE_MANGLED_NAME,
        .result = read_result(&reader, &parts, member),
        .parameters = parameters,
        .parameter_count = count,
        .is_variadic = types.is_variadic,
        .may_take_this = member == MEMBER_UNKNOWN,
        .is_const = parts.is_const,
        .is_structor = is_structor(&parts),
    };
    return true;
}

static void note_scope(struct map *map, struct tree_reader *reader, node *scope)
{
    // A template is a class anyway, and printing one takes long.
    const char *text = scope->type == NODE(TEMPLATE) ? NULL : tree_text(reader, scope);
    if (text)
        map_put_text(map, text, map);
}

static void note_objects(struct mangled_names *names, struct tree_reader *reader, node *list)
{
    for (; list && left(list); list = right(list)) {
        node *type = left(list);
        if ((type->type != NODE(POINTER) && type->type != NODE(REFERENCE)) ||
            left(type)->type != NODE(CONST))
            continue;
        type = left(left(type));
        if (type->type == NODE(NAME) || type->type == NODE(QUAL_NAME))
            note_scope(&names->objects, reader, type);
    }
}

static void note_symbol(struct mangled_names *names, const char *symbol)
{
    scoped_free void *memory = NULL;
    scoped_arena arena = {0};
    struct tree_reader reader = {.arena = &arena};
    node *tree = parse(symbol, &memory);
    struct parts parts;
    if (tree && (tree->type == NODE(VTABLE) || tree->type == NODE(TYPEINFO))) {
        note_scope(&names->classes, &reader, left(tree));
        return;
    }
    if (!split(tree, &parts))
        return;
    note_objects(names, &reader, right(parts.type));
    if (parts.scope && !parts.is_local) {
        enum membership member = membership(&reader, &parts);
        if (member == MEMBER_METHOD || member == MEMBER_STATIC)
            note_scope(&names->classes, &reader, parts.scope);
        else if (member == MEMBER_OF_NAMESPACE)
            note_scope(&names->namespaces, &reader, parts.scope);
    }
}

static bool has_suffix(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

enum scope_kind mangled_scope_kind(struct mangled_names *names, const char *scope)
{
    static const char namespaces[] =
        " std std::__cxx11 std::__1 std::__detail std::_V2 std::filesystem "
        "std::filesystem::__cxx11 std::chrono std::pmr __gnu_cxx __cxxabiv1 ";
    if (is_one_of(scope, namespaces) || has_suffix(scope, "(anonymous namespace)"))
        return SCOPE_NAMESPACE;
    if (strchr(scope, '<'))
        return SCOPE_CLASS;
    if (!names->has_scopes) {
        size_t count;
        const struct symbol *symbols = image_own_symbols(names->image, &count);
        for (size_t i = 0; i < count; i++)
            note_symbol(names, symbols[i].name);
        names->has_scopes = true;
    }
    return map_get_text(&names->classes, scope)      ? SCOPE_CLASS
           : map_get_text(&names->namespaces, scope) ? SCOPE_NAMESPACE
                                                     : SCOPE_UNKNOWN;
}

bool mangled_may_be_enum(struct mangled_names *names, const char *type)
{
    return mangled_scope_kind(names, type) == SCOPE_UNKNOWN && !map_get_text(&names->objects, type);
}

static bool is_same_tree(const struct tree_reader *reader, node *a, node *b)
{
    const char *own = tree_text(reader, a), *other = tree_text(reader, b);
    return own && other && strcmp(own, other) == 0;
}

bool mangled_takes_same(const char *symbol, const char *variable)
{
    scoped_free void *memory = NULL;
    scoped_free void *other_memory = NULL;
    struct parts parts;
    node *type = parse(variable, &other_memory);
    if (!split(parse(symbol, &memory), &parts) || !type || type->type != NODE(TEMPLATE))
        return false;
    for (type = right(type); right(type);)
        type = right(type);
    type = left(type);
    if (!type || type->type != NODE(FUNCTION_TYPE))
        return false;
    scoped_arena arena = {0};
    const struct tree_reader reader = {.arena = &arena};
    return is_same_tree(&reader, right(parts.type), right(type)) &&
           (!is_conversion(&parts) || is_same_tree(&reader, left(parts.last), left(type)));
}

bool mangled_type_matches(const struct type *declared, const struct type *mangled)
{
    declared = type_strip(declared);
    mangled = type_strip(mangled);
    if (mangled->kind == TYPE_STRUCT) {
        if (!type_is_record(declared) && declared->kind != TYPE_ENUM)
            return false;
        size_t length = declared->name ? strcspn(declared->name, "<") : 0;
        if (length && (strncmp(declared->name, mangled->name, length) != 0 ||
                       strcspn(mangled->name, "<[") != length))
            return false;
        const struct type_body *own = type_body(declared), *other = type_body(mangled);
        return !own->argument_count || !other->argument_count || !own->arguments[0].type ||
               mangled_type_matches(own->arguments[0].type, other->arguments[0].type);
    }
    return declared->kind == mangled->kind && declared->size == mangled->size &&
           declared->is_signed == mangled->is_signed && declared->is_rvalue == mangled->is_rvalue &&
           (!mangled->target || mangled_type_matches(declared->target, mangled->target));
}
