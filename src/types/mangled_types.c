#include "types/mangled_types.h"

#include "types/known.h"

#include <string.h>

enum { MAX_DEPTH = 64, MAX_ARGUMENTS = 256 };

static bool print(node *tree, struct strbuf *text)
{
    return cplus_demangle_print_callback(DMGL_ANSI | DMGL_PARAMS, tree, demangle_append, text);
}

static node pair(enum demangle_component_type type, node *first, node *second)
{
    return (node){.type = type, .u.s_binary = {first, second}};
}

// libiberty resolves template parameters only within a function, so this prints "f<...>(tree)".
static bool print_as_parameter(node *arguments, node *tree, struct strbuf *text)
{
    node word = {.type = NODE(NAME), .u.s_name = {"f", 1}};
    node marker = {.type = NODE(NAME), .u.s_name = {"\n", 1}};
    node name = pair(NODE(TEMPLATE), &word, arguments);
    node last = pair(NODE(ARGLIST), tree, NULL), first = pair(NODE(ARGLIST), &marker, &last);
    node type = pair(NODE(FUNCTION_TYPE), NULL, &first),
         function = pair(NODE(TYPED_NAME), &name, &type);
    return print(&function, text);
}

const char *tree_text(const struct tree_reader *reader, node *tree)
{
    scoped_strbuf text = {0};
    if (tree->type == NODE(NAME))
        return arena_strndup(reader->arena, tree->u.s_name.s, (size_t)tree->u.s_name.len);
    if (print(tree, &text))
        return arena_strdup(reader->arena, strbuf_text(&text));
    strbuf_truncate(&text, 0);
    if (!reader->arguments || !print_as_parameter(reader->arguments, tree, &text))
        return NULL;
    const char *start = strstr(text.bytes, "\n, ");
    return start ? arena_strndup(reader->arena, start + 3, strlen(start + 3) - 1) : NULL;
}

static node *nth_argument(node *list, long index)
{
    for (; list && list->type == NODE(TEMPLATE_ARGLIST); list = right(list))
        if (index-- == 0)
            return left(list);
    return NULL;
}

static node *resolve(const struct tree_reader *reader, node *tree)
{
    bool is_parameter = tree && tree->type == NODE(TEMPLATE_PARAM);
    return is_parameter ? nth_argument(reader->arguments, tree->u.s_number.number) : tree;
}

static const struct type *unknown_type(struct tree_reader *reader, node *tree)
{
    const char *name = tree ? tree_text(reader, tree) : NULL;
    return type_new(reader->arena, (struct type){.kind = TYPE_STRUCT, .name = name ? name : "?"});
}

static bool read_number(struct tree_reader *reader, node *tree, uint64_t *number)
{
    tree = resolve(reader, tree);
    if (tree && tree->type == NODE(LITERAL))
        tree = right(tree);
    if (tree && tree->type == NODE(NUMBER))
        *number = (uint64_t)tree->u.s_number.number;
    else if (tree && tree->type == NODE(NAME))
        *number = strtoull(tree_text(reader, tree), NULL, 10);
    else
        return false;
    return true;
}

// Reads at most `room` of a template's arguments, with those of a pack in its place.
static size_t read_arguments(struct tree_reader *reader, node *list,
                             struct type_argument *arguments, size_t room)
{
    size_t count = 0;
    node *one;
    for (long i = 0; count < room && (one = resolve(reader, nth_argument(list, i))); i++) {
        if (one->type == NODE(TEMPLATE_ARGLIST) && reader->depth <= MAX_DEPTH) {
            reader->depth++;
            count += read_arguments(reader, one, arguments + count, room - count);
            reader->depth--;
            continue;
        }
        if (one->type != NODE(LITERAL) || !read_number(reader, one, &arguments[count].number))
            arguments[count].type = tree_type(reader, one);
        count++;
    }
    return count;
}

static const struct type *named_type(struct tree_reader *reader, node *tree)
{
    struct type *type = (struct type *)unknown_type(reader, tree);
    size_t wanted = known_argument_count(type->name);
    struct type_argument *arguments = arena_alloc(reader->arena, wanted + 1, sizeof *arguments);
    if (strcmp(type->name, "std::string") == 0) {
        // The abbreviation "Ss" stands for libstdc++'s older string.
        struct type string = {
            .kind = TYPE_STRUCT,
            .name = "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"};
        arguments[0].type = type_builtin("char");
        string.body = known_body(reader->arena, string.name, arguments, 1);
        type->kind = TYPE_TYPEDEF;
        type->target = type_new(reader->arena, string);
    } else if (tree->type == NODE(SUB_STD) && strstr(type->name, "stream") &&
               !strchr(type->name, '<')) {
        // So do "Si", "So" and "Sd" for the streams of char.
        const char *name =
            arena_format(reader->arena, "std::basic_%s<char, std::char_traits<char> >",
                         type->name + strlen("std::"));
        type->kind = TYPE_TYPEDEF;
        type->target = type_new(reader->arena, (struct type){.kind = TYPE_STRUCT, .name = name});
    } else if (known_name(type->name)) {
        size_t count = tree->type == NODE(TEMPLATE)
                           ? read_arguments(reader, right(tree), arguments, wanted)
                           : 0;
        type->body = known_body(reader->arena, type->name, arguments, count);
    }
    return type;
}

static const struct type *function_type(struct tree_reader *reader, node *tree)
{
    scoped_vec struct type_list types = {0};
    tree_parameters(reader, right(tree), &types);
    struct type_member *members = arena_alloc(reader->arena, types.count, sizeof *members);
    for (size_t i = 0; i < types.count; i++)
        members[i].type = types.items[i];
    struct type_body body = {.is_complete = true,
                             .is_variadic = types.is_variadic,
                             .members = members,
                             .member_count = types.count};
    return type_new(reader->arena,
                    (struct type){.kind = TYPE_FUNCTION,
                                  .target = tree_type(reader, left(tree)),
                                  .body = arena_copy(reader->arena, &body, 1, sizeof body)});
}

static const struct type *reference_type(struct tree_reader *reader, node *tree)
{
    struct type type = *type_pointer_to(reader->arena, tree_type(reader, left(tree)));
    type.kind = TYPE_REFERENCE;
    type.is_rvalue = tree->type == NODE(RVALUE_REFERENCE);
    const struct type *inner = type_strip(type.target);
    if (inner->kind == TYPE_REFERENCE) {
        type.is_rvalue &= inner->is_rvalue;
        type.target = inner->target;
    }
    return type_new(reader->arena, type);
}

static const struct type *repeated_type(struct tree_reader *reader, node *tree)
{
    bool is_complex = tree->type == NODE(COMPLEX);
    struct type type = {.kind = is_complex                       ? TYPE_COMPLEX
                                : tree->type == NODE(ARRAY_TYPE) ? TYPE_ARRAY
                                                                 : TYPE_VECTOR,
                        .target = tree_type(reader, is_complex ? left(tree) : right(tree)),
                        .count = is_complex ? 2 : 0};
    if (!is_complex && (!read_number(reader, left(tree), &type.count) || type.count > UINT32_MAX))
        type.count = 0;
    type.size = type.count * type_size(type.target);
    return type_new(reader->arena, type);
}

static const struct type *qualified_type(struct tree_reader *reader, node *tree, const char *word)
{
    return type_new(reader->arena, (struct type){.kind = TYPE_QUALIFIED,
                                                 .name = word,
                                                 .target = tree_type(reader, left(tree))});
}

static const struct type *read_type(struct tree_reader *reader, node *tree)
{
    switch (tree->type) {
    case NODE(BUILTIN_TYPE):
    case NODE(EXTENDED_BUILTIN_TYPE): {
        const struct type *named = unknown_type(reader, tree), *builtin = type_builtin(named->name);
        return builtin ? builtin : named;
    }
    case NODE(POINTER):
        return type_pointer_to(reader->arena, tree_type(reader, left(tree)));
    case NODE(REFERENCE):
    case NODE(RVALUE_REFERENCE):
        return reference_type(reader, tree);
    case NODE(CONST):
        return qualified_type(reader, tree, "const");
    case NODE(VOLATILE):
        return qualified_type(reader, tree, "volatile");
    case NODE(RESTRICT):
        return qualified_type(reader, tree, "restrict");
    case NODE(CONST_THIS):
    case NODE(VOLATILE_THIS):
    case NODE(REFERENCE_THIS):
    case NODE(RVALUE_REFERENCE_THIS):
    case NODE(NOEXCEPT):
    case NODE(TRANSACTION_SAFE):
        return tree_type(reader, left(tree));
    case NODE(FUNCTION_TYPE):
        return function_type(reader, tree);
    case NODE(ARRAY_TYPE):
    case NODE(VECTOR_TYPE):
    case NODE(COMPLEX):
        return repeated_type(reader, tree);
    case NODE(PTRMEM_TYPE):
        return type_member_pointer(reader->arena, unknown_type(reader, tree)->name,
                                   type_strip(tree_type(reader, right(tree)))->kind ==
                                       TYPE_FUNCTION);
    default:
        return named_type(reader, tree);
    }
}

const struct type *tree_type(struct tree_reader *reader, node *tree)
{
    tree = resolve(reader, tree);
    if (!tree || reader->depth > MAX_DEPTH || tree->type == NODE(TEMPLATE_ARGLIST))
        return unknown_type(reader, NULL);
    reader->depth++;
    const struct type *type = read_type(reader, tree);
    reader->depth--;
    return type;
}

// Marks the template parameters in `tree` that stand for packs, and returns one such pack.
static node *find_packs(const struct tree_reader *reader, node *tree, bool is_pack[MAX_ARGUMENTS],
                        unsigned depth)
{
    if (!tree || depth > MAX_DEPTH)
        return NULL;
    switch (tree->type) {
    case NODE(TEMPLATE_PARAM): {
        node *argument = resolve(reader, tree);
        if (!argument || argument->type != NODE(TEMPLATE_ARGLIST) ||
            tree->u.s_number.number >= MAX_ARGUMENTS)
            return NULL;
        is_pack[tree->u.s_number.number] = true;
        return argument;
    }
    case NODE(POINTER):
    case NODE(REFERENCE):
    case NODE(RVALUE_REFERENCE):
    case NODE(CONST):
    case NODE(VOLATILE):
    case NODE(QUAL_NAME):
    case NODE(TEMPLATE):
    case NODE(TEMPLATE_ARGLIST):
    case NODE(ARGLIST):
    case NODE(FUNCTION_TYPE):
    case NODE(ARRAY_TYPE):
    case NODE(PTRMEM_TYPE): {
        node *first = find_packs(reader, left(tree), is_pack, depth + 1);
        node *second = find_packs(reader, right(tree), is_pack, depth + 1);
        return first ? first : second;
    }
    default:
        return NULL;
    }
}

// Reads the pattern once for each element, with that element in its pack's place.
static void expand_pack(struct tree_reader *reader, node *pattern, struct type_list *types)
{
    bool is_pack[MAX_ARGUMENTS] = {false};
    node *pack = find_packs(reader, pattern, is_pack, 0);
    types->is_broken |= !pack;
    size_t count = 0;
    for (node *at = reader->arguments; at && count < MAX_ARGUMENTS; at = right(at))
        count++;
    scoped_free node *list = xcalloc(count + 1, sizeof *list);
    for (long element = 0; nth_argument(pack, element); element++) {
        for (size_t i = 0; i < count; i++) {
            node *argument = nth_argument(reader->arguments, (long)i);
            list[i] = pair(NODE(TEMPLATE_ARGLIST),
                           is_pack[i] ? nth_argument(argument, element) : argument,
                           i + 1 < count ? &list[i + 1] : NULL);
        }
        struct tree_reader inner = {reader->arena, list, reader->depth};
        vec_push(types, tree_type(&inner, pattern));
    }
}

void tree_parameters(struct tree_reader *reader, node *list, struct type_list *types)
{
    for (; list && left(list); list = right(list)) {
        if (left(list)->type == NODE(PACK_EXPANSION)) {
            expand_pack(reader, left(left(list)), types);
            continue;
        }
        const struct type *type = tree_type(reader, left(list));
        if (type->name && strcmp(type->name, "...") == 0)
            types->is_variadic = true;
        else if (type_strip(type)->kind == TYPE_ARRAY)
            vec_push(types, type_pointer_to(reader->arena, type_strip(type)->target));
        else if (type_strip(type)->kind == TYPE_FUNCTION)
            vec_push(types, type_pointer_to(reader->arena, type));
        else
            vec_push(types, type);
    }
}
