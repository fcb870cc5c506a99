#include "types/scan.h"

#include "types/tokens.h"

#include <string.h>

enum { MAX_NESTING = 64 };

static const char type_words[] =
    " void char short int long float double signed unsigned _Bool bool "
    "_Complex __complex__ __int128 __signed__ wchar_t auto ";
static const char qualifiers[] =
    " const volatile restrict __restrict __restrict__ __const register "
    "typename _Nonnull _Nullable __extension__ ";
static const char specifiers[] =
    " extern static inline __inline __inline__ virtual explicit constexpr "
    "consteval friend _Noreturn __extension__ ";
static const char tags[] = " struct class union enum ";
// Words whose parentheses hold no parameters.
static const char decorations[] =
    " __attribute__ __attribute __declspec alignas _Alignas asm __asm "
    "__asm__ noexcept throw static_assert _Static_assert ";
static const char type_operators[] = " decltype __decltype typeof __typeof __typeof__ _Atomic ";

struct scanner {
    struct arena *arena;
    struct scanned_list *found;
    bool is_cxx, is_prototype;
};

struct declaration_scope {
    const char *prefix, *namespace; // the same, but in a class
    bool is_class, has_c_linkage, is_template;
    unsigned nesting;
};

// The token after the attribute or the like at `at`; `at` itself if there is none.
static const struct token *skip_decoration(const struct token *at)
{
    if (token_is(at, "[") && token_is(at + 1, "["))
        return token_skip_group(at);
    if (!token_is_among(at, decorations))
        return at;
    return token_is(at + 1, "(") ? token_skip_group(at + 1) : at + 1;
}

static bool opens_declarator(const struct token *at)
{
    return token_is(at, "(") && (token_is_among(at + 1, " * & && ^ ") ||
                                 (token_is(at + 2, "::") && token_is(at + 3, "*")));
}

// "(name)(", as headers write to keep a macro of that name from expanding.
static bool is_shielded_name(const struct token *at)
{
    return token_is(at, "(") && token_is_word(at + 1) && token_is(at + 2, ")") &&
           token_is(at + 3, "(");
}

static const struct token *next_part(const struct token *at)
{
    return token_is_among(at, " ( [ { < ") ? token_skip_group(at) : at + 1;
}

static const struct token *find_parameter_name(const struct token *at, const struct token *end)
{
    bool has_type = false;
    while (at < end) {
        if (skip_decoration(at) != at) {
            at = skip_decoration(at);
            continue;
        }
        if (token_is_word(at) && !token_is_among(at, qualifiers) && !token_is_among(at, tags)) {
            if (has_type && !token_is_among(at, type_words) && !token_is(at + 1, "::") &&
                !token_is(at - 1, "::"))
                return at;
            has_type = true;
        }
        at = opens_declarator(at) ? at + 1 : next_part(at);
    }
    return NULL;
}

// Copies the list without its default values.
static void read_parameters(struct scanner *scanner, const struct token *open, struct strbuf *copy,
                            struct scanned *function)
{
    scoped_vec struct strings names = {0};
    const struct token *close = token_skip_group(open) - 1;
    strbuf_add_char(copy, '(');
    for (const struct token *start = open + 1, *end; start < close; start = end + 1) {
        for (end = start; end < close && !token_is_among(end, " , = ");)
            end = next_part(end);
        end = end < close ? end : close;
        const struct token *name = find_parameter_name(start, end);
        vec_push(&names, name ? arena_strndup(scanner->arena, name->text, name->length) : NULL);
        strbuf_add(copy, start > open + 1 ? ", " : "");
        for (const struct token *at = start; at < end; at++)
            token_append(at, copy);
        while (end < close && !token_is(end, ","))
            end = next_part(end);
    }
    strbuf_add_char(copy, ')');
    function->parameter_names =
        arena_copy(scanner->arena, names.items, names.count, sizeof *names.items);
    function->parameter_count = names.count;
}

static const char *joined(struct arena *arena, const struct token *start, const struct token *end)
{
    scoped_strbuf text = {0};
    for (const struct token *at = start; at < end; at++) {
        if (at > start && token_is_word(at) && token_is_word(at - 1))
            strbuf_add_char(&text, ' ');
        if (at->text[0] == '"')
            strbuf_add_bytes(&text, at->text + 1, at->length > 1 ? at->length - 2 : 0);
        else
            strbuf_add_bytes(&text, at->text, at->length);
    }
    return arena_strdup(arena, strbuf_text(&text));
}

// What follows the parameters: qualifiers, a label, a trailing result or the rest of a declarator.
static void read_tail(struct scanner *scanner, const struct token *at, const struct token *end,
                      struct strbuf *copy, struct scanned *function)
{
    bool is_type = false;
    while (at < end && !token_is_among(at, " = : , { ; override final ")) {
        const struct token *next = skip_decoration(at);
        if (token_is_among(at, " asm __asm __asm__ ") && next > at + 2)
            function->label = joined(scanner->arena, at + 2, next - 1);
        if (next == at) {
            is_type |= token_is_among(at, " ) -> ");
            function->is_const |= !is_type && token_is(at, "const");
            function->is_for_rvalue |= !is_type && token_is(at, "&&");
            next = next_part(at);
            for (; is_type && at < next; at++)
                token_append(at, copy);
        }
        at = next;
    }
}

struct declarator {
    const struct token *start, *name, *name_end, *open;
};

static bool find_declarator(const struct scanner *scanner, const struct token *at,
                            const struct token *end, struct declarator *found)
{
    const struct token *first = at;
    while (at < end && !token_is(at, "=")) {
        if (is_shielded_name(at)) {
            *found = (struct declarator){at, at + 1, at + 2, at + 3};
            return true;
        }
        const struct token *open = at + 1;
        if (scanner->is_cxx && token_is(at, "operator"))
            for (open = at + 2; open < end && !token_is(open, "(");)
                open++;
        if (skip_decoration(at) != at) {
            at = skip_decoration(at);
        } else if (token_is_word(at) && open < end && token_is(open, "(") &&
                   !opens_declarator(open) && !is_shielded_name(open) &&
                   !token_is_among(at, type_words) && !token_is_among(at, type_operators) &&
                   !token_is_among(at, qualifiers)) {
            at -= at > first && token_is(at - 1, "~");
            while (at > first + 1 && token_is(at - 1, "::") && token_is_word(at - 2))
                at -= 2;
            *found = (struct declarator){at, at, open, open};
            return true;
        } else {
            at = opens_declarator(at) ? at + 1 : next_part(at);
        }
    }
    return false;
}

static void add_function(struct scanner *scanner, struct declaration_scope scope,
                         const struct token *start, const struct token *end,
                         const struct declarator *declarator)
{
    struct scanned function = {
        .scope = scope.prefix, .end = end[-1].text + end[-1].length, .has_this = scope.is_class};
    scoped_strbuf before = {0}, after = {0};
    const char *prefix = scope.prefix;
    for (const struct token *at = start, *next; at < declarator->start; at = next) {
        next = skip_decoration(at);
        if (next != at)
            continue;
        next++;
        function.has_this &= !token_is_among(at, " static friend ");
        prefix = token_is(at, "friend") ? scope.namespace : prefix;
        scope.has_c_linkage |= token_is(at, "\"C\"");
        if (!token_is_among(at, specifiers) && at->text[0] != '"')
            token_append(at, &before);
    }
    const char *name = joined(scanner->arena, declarator->name, declarator->name_end);
    bool is_allocator = token_is(declarator->name, "operator") &&
                        token_is_among(declarator->name + 1, " new delete ");
    function.has_this &= !is_allocator;
    if (!before.length && token_is(declarator->name, "operator")) {
        for (const struct token *at = declarator->name + 1; at < declarator->name_end; at++)
            token_append(at, &before);
        name = SCAN_CONVERSION;
    }
    function.has_result = before.length;
    if (strstr(name, "::") && !scanner->is_prototype)
        return;
    read_parameters(scanner, declarator->open, &after, &function);
    read_tail(scanner, token_skip_group(declarator->open), end, &after, &function);
    bool is_bare = scope.has_c_linkage && !scope.is_class;
    function.name = arena_format(scanner->arena, "%s%s", is_bare ? "" : prefix, name);
    function.is_mangled = scanner->is_cxx && !is_bare;
    function.is_template = scope.is_template;
    function.before = before.length ? arena_strdup(scanner->arena, before.bytes) : "void";
    function.after = arena_strdup(scanner->arena, after.bytes);
    // C can name the type itself, which also serves for several declarators in one declaration.
    if (!scanner->is_cxx) {
        function.before = arena_format(scanner->arena, "__typeof__(%s)", name);
        function.after = "";
    }
    vec_push(scanner->found, function);
}

static const struct token *skip_template_head(const struct scanner *scanner, const struct token *at,
                                              struct declaration_scope *scope)
{
    while (scanner->is_cxx && !scanner->is_prototype && token_is(at, "template") &&
           token_is(at + 1, "<")) {
        scope->is_template = true;
        at = token_skip_group(at + 1);
    }
    return at;
}

static void read_declaration(struct scanner *scanner, struct declaration_scope scope,
                             const struct token *start, const struct token *end)
{
    start = skip_template_head(scanner, start, &scope);
    for (const struct token *at = start; at < end; at = next_part(at))
        if (token_is(at, "typedef") || (scanner->is_cxx && token_is_among(at, " template using ")))
            return;
    struct declarator declarator;
    for (const struct token *at = start; find_declarator(scanner, at, end, &declarator);) {
        add_function(scanner, scope, start, end, &declarator);
        if (scanner->is_cxx)
            return;
        for (at = declarator.open; at < end && !token_is(at, ",");)
            at = next_part(at);
    }
}

static void read_scope(struct scanner *scanner, struct declaration_scope scope,
                       const struct token *at);

// Reads the namespace, class or linkage block whose head runs from `start` to the brace at `open`.
// Says whether that brace ends the declaration.
static bool read_block(struct scanner *scanner, struct declaration_scope scope,
                       const struct token *start, const struct token *open)
{
    start = skip_template_head(scanner, start, &scope);
    while (token_is_among(start, " inline __extension__ typedef "))
        start++;
    scope.nesting++;
    if (token_is(start, "extern") && start + 2 == open) {
        scope.has_c_linkage = token_is(start + 1, "\"C\"");
        read_scope(scanner, scope, open + 1);
        return true;
    }
    scope.is_class = token_is_among(start, " struct class union ");
    if (!scope.is_class && !token_is(start, "namespace"))
        return false;
    const struct token *name = start + 1;
    while (skip_decoration(name) != name)
        name = skip_decoration(name);
    const struct token *end = name + token_is_word(name);
    while (token_is(end, "::") && token_is_word(end + 1))
        end += 2;
    if (end > name && !token_is(name, "std") && strncmp(name->text, "__", 2) != 0) {
        scope.prefix =
            arena_format(scanner->arena, "%s%s::", scope.prefix, joined(scanner->arena, name, end));
        scope.namespace = scope.is_class ? scope.namespace : scope.prefix;
        read_scope(scanner, scope, open + 1);
    }
    return !scope.is_class;
}

// Returns the token after the declaration at `start`.
static const struct token *read_one(struct scanner *scanner, struct declaration_scope scope,
                                    const struct token *start)
{
    const struct token *at = start;
    bool has_initialisers = false;
    while (at->text && !token_is_among(at, " ; } ")) {
        has_initialisers |=
            at > start && token_is(at, ":") && token_is_among(at - 1, " ) noexcept ");
        if (!token_is(at, "{")) {
            at = token_is(at, "<") ? at + 1 : next_part(at);
            continue;
        }
        struct declarator declarator;
        const struct token *next = token_skip_group(at);
        if (find_declarator(scanner, start, at, &declarator)) {
            if (!has_initialisers || token_is_among(at - 1, " ) } ... ")) {
                read_declaration(scanner, scope, start, next);
                return next;
            }
        } else if (scanner->is_cxx && read_block(scanner, scope, start, at)) {
            return next;
        }
        at = next;
    }
    at += token_is(at, ";");
    read_declaration(scanner, scope, start, at);
    return at;
}

static void read_scope(struct scanner *scanner, struct declaration_scope scope,
                       const struct token *at)
{
    while (scope.nesting < MAX_NESTING && at->text && !token_is(at, "}")) {
        if (token_is_among(at, " public protected private ") && token_is(at + 1, ":"))
            at += 2;
        else
            at = read_one(scanner, scope, at);
    }
}

void scan_header(struct arena *arena, const char *text, bool is_cxx, struct scanned_list *found)
{
    scoped_vec struct tokens tokens = {0};
    tokens_read(text, &tokens);
    struct scanner scanner = {arena, found, is_cxx, false};
    read_scope(&scanner, (struct declaration_scope){.prefix = "", .namespace = ""}, tokens.items);
}

bool scan_prototype(struct arena *arena, const char *text, struct scanned *found)
{
    scoped_vec struct tokens tokens = {0};
    scoped_vec struct scanned_list list = {0};
    tokens_read(text, &tokens);
    int depth = 0;
    vec_each (token, &tokens)
        depth += token_is(token, "(") - token_is(token, ")");
    struct scanner scanner = {arena, &list, true, true};
    if (depth != 0 ||
        read_one(&scanner, (struct declaration_scope){.prefix = "", .namespace = ""}, tokens.items)
            ->text ||
        list.count != 1)
        return false;
    *found = list.items[0];
    return true;
}
