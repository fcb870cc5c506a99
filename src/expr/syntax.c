#include "expr/syntax.h"

#include "abi/value.h"
#include "base/strbuf.h"

#include <ctype.h>
#include <string.h>

struct parser {
    struct arena *arena;
    const struct expr_source *source;
    const struct lexeme *lexeme;
    unsigned nesting;
};

// From the loosest to the tightest.
static const char *const levels[][5] = {
    {"||"}, {"&&"},       {"==", "!="}, {"<", "<=", ">", ">="}, {"|"}, {"^"},
    {"&"},  {"<<", ">>"}, {"+", "-"},   {"*", "/", "%"},
};
enum { LEVEL_ANY, LEVEL_ALL };

static const struct {
    const char *name;
    enum node_kind kind;
    enum context_kind context;
} variables[] = {
    {"$retval", NODE_RESULT, 0},
    {FAILED_FILTER, NODE_FAILED, 0},
    {"$errno", NODE_CONTEXT, CONTEXT_ERRNO},
    {"$ctx.pid", NODE_CONTEXT, CONTEXT_PID},
    {"$ctx.tid", NODE_CONTEXT, CONTEXT_TID},
    {"$ctx.vpid", NODE_CONTEXT, CONTEXT_VPID},
    {"$ctx.vtid", NODE_CONTEXT, CONTEXT_VTID},
    {"$ctx.cpu_id", NODE_CONTEXT, CONTEXT_CPU_ID},
    {"$ctx.pthread_id", NODE_CONTEXT, CONTEXT_THREAD_POINTER},
    {"$ctx.procname", NODE_PROCNAME, 0},
};

static struct error *parse_level(struct parser *parser, size_t level, const struct node **node);
static struct error *parse_unary(struct parser *parser, const struct node **node);

static bool is_sign(const struct lexeme *lexeme, const char *sign)
{
    return lexeme->kind == LEXEME_SIGN && strcmp(lexeme->text, sign) == 0;
}

static bool accept(struct parser *parser, const char *sign)
{
    bool is_there = is_sign(parser->lexeme, sign);
    parser->lexeme += is_there;
    return is_there;
}

static struct error *expected(const struct parser *parser, const char *what)
{
    return lexer_error(parser->source, parser->lexeme->at, "expected %s%s", what,
                       parser->lexeme->kind == LEXEME_END ? ", but the expression ends" : " here");
}

static struct error *too_deep(const struct parser *parser, size_t at)
{
    return lexer_error(parser->source, at, "this is nested deeper than the limit of %d",
                       MAX_EXPRESSION_NESTING);
}

static struct error *make(struct parser *parser, struct node node, const struct node **result)
{
    for (size_t i = 0; i < node.operand_count; i++)
        if (node.operands[i]->depth >= node.depth)
            node.depth = node.operands[i]->depth + 1;
    if (node.depth > MAX_EXPRESSION_NESTING)
        return too_deep(parser, node.at);
    node.operands =
        arena_copy(parser->arena, node.operands, node.operand_count, sizeof(struct node *));
    *result = arena_copy(parser->arena, &node, 1, sizeof node);
    return NULL;
}

static struct error *make_at(struct parser *parser, enum node_kind kind,
                             const struct lexeme *lexeme, const struct node *const *operands,
                             size_t count, const struct node **result)
{
    return make(parser,
                (struct node){kind, lexeme->at, lexeme->text, lexeme->number, operands, count, 0},
                result);
}

static struct error *parse_variable(struct parser *parser, const struct node **result)
{
    const struct lexeme *lexeme = parser->lexeme++;
    struct node node = {.kind = NODE_ARGUMENT, .at = lexeme->at, .text = lexeme->text};
    scoped_strbuf known = {0};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        strbuf_format(&known, ", %s", variables[i].name);
        if (strcmp(lexeme->text, variables[i].name) == 0) {
            node.kind = variables[i].kind;
            node.number = variables[i].context;
            return make(parser, node, result);
        }
    }
    if (strncmp(lexeme->text, "$arg", strlen("$arg")) == 0) {
        const char *digits = lexeme->text + strlen("$arg");
        size_t count = strspn(digits, "0123456789");
        node.number = strtoull(digits, NULL, 10);
        if (count && count <= 2 && !digits[count])
            return make(parser, node, result);
    }
    return error_hint(lexer_error(parser->source, lexeme->at, "there is no %s", lexeme->text),
                      "there are $arg0 to $arg99%s", known.bytes);
}

static struct error *parse_primary(struct parser *parser, const struct node **node)
{
    static const enum node_kind leaves[] = {[LEXEME_INTEGER] = NODE_INTEGER,
                                            [LEXEME_FLOAT] = NODE_FLOAT,
                                            [LEXEME_STRING] = NODE_STRING,
                                            [LEXEME_NAME] = NODE_NAME};
    const struct lexeme *lexeme = parser->lexeme;
    if (lexeme->kind == LEXEME_VARIABLE)
        return parse_variable(parser, node);
    if (lexeme->kind != LEXEME_SIGN && lexeme->kind != LEXEME_END)
        return make_at(parser, leaves[lexeme->kind], parser->lexeme++, NULL, 0, node);
    if (!accept(parser, "("))
        return expected(parser, "a value");
    TRY(parse_level(parser, 0, node));
    return accept(parser, ")") ? NULL : expected(parser, "')'");
}

static struct error *parse_subscript(struct parser *parser, const struct node **node)
{
    const struct lexeme *bracket = parser->lexeme++;
    const struct node *operands[3] = {*node};
    if (is_sign(parser->lexeme, ":"))
        TRY(make_at(parser, NODE_INTEGER, parser->lexeme, NULL, 0, &operands[1]));
    else
        TRY(parse_level(parser, 0, &operands[1]));
    bool is_slice = accept(parser, ":");
    if (is_slice)
        TRY(parse_level(parser, 0, &operands[2]));
    if (!accept(parser, "]"))
        return expected(parser, "']'");
    return make_at(parser, is_slice ? NODE_SLICE : NODE_INDEX, bracket, operands, 2U + is_slice,
                   node);
}

enum method syntax_find_method(const char *name)
{
    static const struct {
        const char *name;
        enum method method;
    } methods[] = {
        {"size", METHOD_SIZE},         {"length", METHOD_SIZE}, {"len", METHOD_SIZE},
        {"empty", METHOD_EMPTY},       {"count", METHOD_HELD},  {"load", METHOD_HELD},
        {"contains", METHOD_CONTAINS}, {"at", METHOD_AT},       {"front", METHOD_FRONT},
        {"index", METHOD_INDEX},       {"get", METHOD_GET},     {"has_value", METHOD_HAS_VALUE},
        {"value", METHOD_VALUE},
    };
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (strcmp(name, methods[i].name) == 0)
            return methods[i].method;
    return METHOD_NONE;
}

static struct error *parse_member(struct parser *parser, const struct node **node)
{
    if (parser->lexeme->kind != LEXEME_NAME)
        return expected(parser, "the name of a member");
    struct lexeme name = *parser->lexeme++;
    enum method method = syntax_find_method(name.text);
    const struct node *operands[2] = {*node};
    name.number = method && accept(parser, "(");
    if (name.number && (method == METHOD_CONTAINS || method == METHOD_AT))
        TRY(parse_level(parser, 0, &operands[1]));
    if (name.number && !accept(parser, ")"))
        return error_hint(expected(parser, "')'"), "to look for a key, write m.contains(KEY)");
    if (name.number && method == METHOD_FRONT)
        TRY(make(parser, (struct node){NODE_INTEGER, name.at, .text = name.text}, &operands[1]));
    bool is_index = name.number && (method == METHOD_AT || method == METHOD_FRONT);
    return make_at(parser, is_index ? NODE_INDEX : NODE_MEMBER, &name, operands,
                   operands[1] ? 2 : 1, node);
}

static struct error *parse_postfix(struct parser *parser, const struct node **node)
{
    TRY(parse_primary(parser, node));
    for (;;) {
        if (is_sign(parser->lexeme, "[")) {
            TRY(parse_subscript(parser, node));
        } else if (accept(parser, ".") || accept(parser, "->")) {
            TRY(parse_member(parser, node));
        } else if (is_sign(parser->lexeme, "(")) {
            return lexer_error(parser->source, parser->lexeme->at,
                               "an expression cannot call a function");
        } else {
            return NULL;
        }
    }
}

static bool is_type_word(const char *word)
{
    static const char *const words[] = {"string", "char",     "short", "int",    "long",
                                        "signed", "unsigned", "float", "double", "bool"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcmp(word, words[i]) == 0)
            return true;
    return strlen(word) > 2 && strcmp(word + strlen(word) - 2, "_t") == 0;
}

// Without the types at hand, `(a) - b` is a cast only if `a` looks like a type.
static bool is_cast(const struct lexeme *lexeme)
{
    if (!is_sign(lexeme, "(") || lexeme[1].kind != LEXEME_NAME)
        return false;
    const struct lexeme *end = lexeme + 1;
    while (end->kind == LEXEME_NAME)
        end++;
    while (is_sign(end, "*"))
        end++;
    if (!is_sign(end, ")") || end[1].kind == LEXEME_END)
        return false;
    if (end > lexeme + 2 || end[1].kind != LEXEME_SIGN)
        return true;
    return !end[1].text[1] &&
           strchr(is_type_word(lexeme[1].text) ? "(!~+-*&" : "(!~", end[1].text[0]);
}

static struct error *parse_cast(struct parser *parser, const struct node **node)
{
    struct lexeme cast = {.at = (++parser->lexeme)->at};
    scoped_strbuf name = {0};
    for (; parser->lexeme->kind == LEXEME_NAME; parser->lexeme++)
        if (strcmp(parser->lexeme->text, "const") != 0 &&
            strcmp(parser->lexeme->text, "volatile") != 0)
            strbuf_format(&name, "%s%s", name.length ? " " : "", parser->lexeme->text);
    while (accept(parser, "*"))
        cast.number++;
    if (cast.number > MAX_EXPRESSION_NESTING)
        return too_deep(parser, cast.at);
    parser->lexeme++;
    cast.text = arena_strdup(parser->arena, strbuf_text(&name));
    TRY(parse_unary(parser, node));
    return make_at(parser, NODE_CAST, &cast, node, 1, node);
}

static struct error *parse_unary(struct parser *parser, const struct node **node)
{
    const struct lexeme *lexeme = parser->lexeme;
    if (++parser->nesting > MAX_EXPRESSION_NESTING)
        return too_deep(parser, lexeme->at);
    if (is_cast(lexeme)) {
        TRY(parse_cast(parser, node));
    } else if (lexeme->kind == LEXEME_SIGN && !lexeme->text[1] &&
               strchr("+-!~*&", lexeme->text[0])) {
        parser->lexeme++;
        TRY(parse_unary(parser, node));
        TRY(make_at(parser, NODE_UNARY, lexeme, node, 1, node));
    } else {
        TRY(parse_postfix(parser, node));
    }
    parser->nesting--;
    return NULL;
}

static bool is_at_level(const struct lexeme *lexeme, size_t level)
{
    for (const char *const *sign = levels[level]; *sign; sign++)
        if (is_sign(lexeme, *sign))
            return true;
    return false;
}

// A chain of && or || is one node, so that its length costs no depth.
static struct error *parse_chain(struct parser *parser, size_t level, const struct node **node)
{
    const struct lexeme *first = parser->lexeme;
    scoped_vec vec(const struct node *) operands = {0};
    vec_push(&operands, *node);
    while (accept(parser, levels[level][0])) {
        TRY(parse_level(parser, level + 1, node));
        vec_push(&operands, *node);
    }
    return make_at(parser, level == LEVEL_ALL ? NODE_ALL : NODE_ANY, first, operands.items,
                   operands.count, node);
}

static struct error *parse_level(struct parser *parser, size_t level, const struct node **node)
{
    if (level == COUNT_OF(levels))
        return parse_unary(parser, node);
    TRY(parse_level(parser, level + 1, node));
    while (is_at_level(parser->lexeme, level)) {
        if (level <= LEVEL_ALL)
            return parse_chain(parser, level, node);
        const struct lexeme *sign = parser->lexeme++;
        const struct node *operands[2] = {*node};
        TRY(parse_level(parser, level + 1, &operands[1]));
        TRY(make_at(parser, NODE_BINARY, sign, operands, 2, node));
    }
    return NULL;
}

static struct error *parse(struct arena *arena, size_t start, struct expression *expression)
{
    const struct expr_source *source = &expression->source;
    if (strlen(source->text) > MAX_EXPRESSION_BYTES)
        return error_usage("%s: the expression is longer than the limit of %d bytes",
                           source->option, MAX_EXPRESSION_BYTES);
    scoped_vec struct lexemes lexemes = {0};
    TRY(lexer_read(arena, source, start, &lexemes));
    struct parser parser = {arena, source, lexemes.items, 0};
    TRY(parse_level(&parser, 0, &expression->root));
    return parser.lexeme->kind == LEXEME_END ? NULL : expected(&parser, "an operator");
}

struct error *syntax_parse_filter(struct arena *arena, const char *text,
                                  struct expression *expression)
{
    *expression = (struct expression){.source = {"--filter", text}};
    return parse(arena, 0, expression);
}

struct error *syntax_parse_key(struct arena *arena, const char *text, struct expression *expression)
{
    *expression = (struct expression){.source = {"--key", text}};
    return parse(arena, 0, expression);
}

size_t syntax_name_length(const char *text)
{
    size_t length = 0;
    while (isalpha((unsigned char)text[length]) || text[length] == '_' ||
           (length && isdigit((unsigned char)text[length])))
        length++;
    return length;
}

static const char *name_of_path(struct arena *arena, const struct node *node)
{
    if (node->kind == NODE_NAME || node->kind == NODE_ARGUMENT || node->kind == NODE_CONTEXT) {
        const char *name = node->text + strlen(node->text);
        while (name > node->text && !strchr("$.:", name[-1]))
            name--;
        return name;
    }
    const char *owner = node->kind == NODE_MEMBER ? name_of_path(arena, node->operands[0]) : NULL;
    return owner && !strchr(node->text, ':') ? arena_format(arena, "%s_%s", owner, node->text)
                                             : NULL;
}

static struct error *parse_field(struct arena *arena, struct expression *expression)
{
    enum { MAX_NAME_BYTES = 128 };
    const char *text = expression->source.text;
    const char *name = text + strspn(text, " ");
    size_t length = syntax_name_length(name);
    const char *sign = name + length + strspn(name + length, " ");
    if (length && sign[0] == '=' && sign[1] != '=') {
        expression->name = arena_strndup(arena, name, length);
        TRY(parse(arena, (size_t)(sign + 1 - text), expression));
    } else if (!error_discard(parse(arena, 0, expression))) {
        expression->name = name_of_path(arena, expression->root);
    }
    if (!expression->name)
        return error_hint(lexer_error(&expression->source, (size_t)(sign - text),
                                      "expected NAME=EXPR, where NAME is a C identifier"),
                          "for example: %s 'len=req->buf.len'", expression->source.option);
    if (strlen(expression->name) > MAX_NAME_BYTES)
        return lexer_error(&expression->source, 0, "the name is longer than the limit of %d bytes",
                           MAX_NAME_BYTES);
    return NULL;
}

struct error *syntax_parse_field(struct arena *arena, const char *text,
                                 struct expression *expression)
{
    *expression = (struct expression){.source = {"--field", text}};
    return parse_field(arena, expression);
}

struct error *syntax_parse_return_field(struct arena *arena, const char *text,
                                        struct expression *expression)
{
    *expression = (struct expression){.source = {"--return-field", text}, .is_at_return = true};
    return parse_field(arena, expression);
}

bool syntax_reads_result(const struct node *node)
{
    for (size_t i = 0; i < node->operand_count; i++)
        if (syntax_reads_result(node->operands[i]))
            return true;
    return node->kind == NODE_RESULT || node->kind == NODE_FAILED ||
           (node->kind == NODE_CONTEXT && node->number == CONTEXT_ERRNO);
}

bool syntax_filter_reads_result(const char *text)
{
    scoped_arena arena = {0};
    struct expression filter;
    return !error_discard(syntax_parse_filter(&arena, text, &filter)) &&
           syntax_reads_result(filter.root);
}

const struct expression *syntax_find_field(const struct expressions *fields, const char *name)
{
    for (size_t i = 0; fields && i < fields->count; i++)
        if (strcmp(fields->items[i]->name, name) == 0)
            return fields->items[i];
    return NULL;
}
