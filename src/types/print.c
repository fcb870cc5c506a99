// Types and signatures as C and C++ write them, inside out, and as Rust and Go do.
#include "types/signature.h"

#include <inttypes.h>
#include <string.h>

// Only damaged DWARF has function types that take themselves.
enum { MAX_NESTING = 4 };

static void print_declaration(const struct type *type, const char *name, unsigned nesting,
                              struct strbuf *text);

static void add_word(struct strbuf *text, size_t start, const char *word)
{
    char last = text->length > start ? text->bytes[text->length - 1] : ' ';
    if (!strchr(" *&(", last))
        strbuf_add_char(text, ' ');
    strbuf_add(text, word);
}

static bool is_declarator(const struct type *type)
{
    return !type->name && (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE);
}

static const struct type *unqualified(const struct type *type)
{
    while (type->kind == TYPE_QUALIFIED)
        type = type->target;
    return type;
}

static bool needs_parentheses(const struct type *pointer)
{
    enum type_kind kind = unqualified(pointer->target)->kind;
    return kind == TYPE_ARRAY || kind == TYPE_FUNCTION;
}

static void print_left(const struct type *type, size_t start, struct strbuf *text)
{
    if (type->kind == TYPE_QUALIFIED && is_declarator(unqualified(type))) {
        print_left(type->target, start, text);
        add_word(text, start, type->name);
    } else if (type->kind == TYPE_QUALIFIED) {
        add_word(text, start, type->name);
        print_left(type->target, start, text);
    } else if (is_declarator(type)) {
        print_left(type->target, start, text);
        if (needs_parentheses(type))
            add_word(text, start, "(");
        add_word(text, start, type->kind == TYPE_POINTER ? "*" : type->is_rvalue ? "&&" : "&");
    } else if (type->kind == TYPE_ARRAY || type->kind == TYPE_FUNCTION) {
        print_left(type->target, start, text);
    } else if (type->kind == TYPE_VECTOR || type->kind == TYPE_COMPLEX) {
        print_left(type->target, start, text);
        if (type->kind == TYPE_VECTOR)
            strbuf_format(text, " __vector(%" PRIu64 ")", type->count);
        else
            strbuf_add(text, " _Complex");
    } else {
        if (type->tag)
            add_word(text, start, type->tag);
        add_word(text, start, type->name ? type->name : "{...}");
    }
}

static void print_parameter_types(const struct type *function, unsigned nesting,
                                  struct strbuf *text)
{
    const struct type_body *body = type_body(function);
    strbuf_add_char(text, '(');
    for (size_t i = 0; nesting < MAX_NESTING && i < body->member_count; i++) {
        strbuf_add(text, i ? ", " : "");
        print_declaration(body->members[i].type, NULL, nesting + 1, text);
    }
    if (body->is_variadic)
        strbuf_add(text, body->member_count ? ", ..." : "...");
    strbuf_add_char(text, ')');
}

static void print_right(const struct type *type, unsigned nesting, struct strbuf *text)
{
    for (;; type = type->target) {
        if (is_declarator(type))
            strbuf_add(text, needs_parentheses(type) ? ")" : "");
        else if (type->kind == TYPE_ARRAY && type->count)
            strbuf_format(text, "[%" PRIu64 "]", type->count);
        else if (type->kind == TYPE_ARRAY)
            strbuf_add(text, "[]");
        else if (type->kind == TYPE_FUNCTION)
            print_parameter_types(type, nesting, text);
        else if (type->kind != TYPE_QUALIFIED)
            return;
    }
}

static void print_rust(const struct type *type, struct strbuf *text)
{
    if (type->name) {
        strbuf_add(text, type->name);
    } else if (type->kind == TYPE_ARRAY) {
        strbuf_add_char(text, '[');
        print_rust(type->target, text);
        strbuf_format(text, "; %" PRIu64 "]", type->count);
    } else {
        strbuf_add_char(text, '_');
    }
}

static void print_declaration(const struct type *type, const char *name, unsigned nesting,
                              struct strbuf *text)
{
    if (type->go_kind) {
        strbuf_format(text, "%s%s%s", name ? name : "", name ? " " : "", type->name);
        return;
    }
    if (type->is_rust) {
        if (name)
            strbuf_format(text, "%s: ", name);
        print_rust(type, text);
        return;
    }
    size_t start = text->length;
    print_left(type, start, text);
    if (name)
        add_word(text, start, name);
    print_right(type, nesting, text);
}

void type_print(const struct type *type, const char *name, struct strbuf *text)
{
    print_declaration(type, name, 0, text);
}

const char *signature_source_name(enum signature_source source)
{
    static const char *const names[] = {
        [SOURCE_DWARF] = "DWARF",
        [SOURCE_PROTOTYPE] = "prototype",
        [SOURCE_HEADER] = "header",
        [SOURCE_BUILT_IN] = "built in",
        [SOURCE_MANGLED_NAME] = "mangled name",
    };
    return names[source];
}

void signature_print(const struct signature *signature, const char *name, struct strbuf *text)
{
    scoped_strbuf call = {0};
    strbuf_format(&call, "%s(", name);
    const char *separator = "";
    for (size_t i = 0; i < signature->parameter_count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        if (parameter->is_artificial)
            continue;
        strbuf_add(&call, separator);
        type_print(parameter->type, parameter->name, &call);
        separator = ", ";
    }
    if (signature->is_variadic || signature->lacks_parameters)
        strbuf_format(&call, "%s...", separator);
    strbuf_add(&call, signature->is_const ? ") const" : ")");

    const struct type *result = signature->result;
    if (signature->is_rust) {
        strbuf_format(text, "fn %s", strbuf_text(&call));
        if (result && result->kind != TYPE_VOID) {
            strbuf_add(text, " -> ");
            type_print(result, NULL, text);
        }
    } else if (signature->is_go) {
        strbuf_format(text, "func %s", strbuf_text(&call));
        if (result && result->kind != TYPE_VOID) {
            strbuf_add(text, signature->result_name ? " (" : " ");
            type_print(result, signature->result_name, text);
            strbuf_add(text, signature->result_name ? ")" : "");
        }
    } else if (result && !signature->is_structor) {
        type_print(result, strbuf_text(&call), text);
    } else {
        strbuf_add(text, strbuf_text(&call));
    }
}
