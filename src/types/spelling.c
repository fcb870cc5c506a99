#include "types/spelling.h"

#include "base/map.h"
#include "base/vec.h"
#include "types/demangle.h"

#include <ctype.h>
#include <string.h>

static const char anonymous[] = "(anonymous namespace)::";

bool spelling_starts_with(const char *name, const char *start)
{
    return strncmp(name, start, strlen(start)) == 0;
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

// The order of words, "int" after "long", and the suffixes of numbers are what varies.
uint64_t spelling_fingerprint(const char *name)
{
    uint64_t sum = 0;
    for (size_t length; *name; name += length ? length : 1) {
        length = word_length(name);
        if (isdigit((unsigned char)*name))
            sum += map_hash(name, strspn(name, "0123456789"));
        else if (length ? length != 3 || !spelling_starts_with(name, "int")
                        : !!strchr("*&,", *name))
            sum += map_hash(name, length ? length : 1);
    }
    return sum;
}

// Past one word or sign, or past a pair of brackets and all that is in it.
static const char *skip(const char *at)
{
    size_t depth = 0;
    do {
        size_t length = word_length(at);
        if (length == strlen("operator") && spelling_starts_with(at, "operator"))
            length += strspn(at + length, "<>=-,");
        if (!length && strchr("<({[", *at))
            depth++;
        else if (!length && depth && strchr(">)}]", *at))
            depth--;
        at += length ? length : 1;
    } while (depth && *at);
    return at;
}

const char *spelling_bare_name(struct arena *arena, const char *name)
{
    const char *last = name;
    for (const char *at = name; *at; at = skip(at))
        if (spelling_starts_with(at, "::"))
            last = at + 2;
    return arena_strndup(arena, last, strcspn(last, "<"));
}

static const char *without(struct arena *arena, const char *name, const char *scope)
{
    char *copy = arena_strdup(arena, name);
    for (char *at = copy; (at = strstr(at, scope));)
        memmove(at, at + strlen(scope), strlen(at + strlen(scope)) + 1);
    return copy;
}

const char *spelling_of_library_class(struct arena *arena, const char *name)
{
    static const char *const scopes[] = {"__1::", "__fs::", "__cxx11::"};
    for (size_t i = 0; i < COUNT_OF(scopes) && spelling_starts_with(name, "std::"); i++)
        name = without(arena, name, scopes[i]);
    return name;
}

const char *spelling_as_written(struct arena *arena, const char *name)
{
    return without(arena, name, anonymous);
}

const char *spelling_argument(struct arena *arena, const char *name, int index)
{
    scoped_vec struct strings all = {0};
    for (const char *at = strchr(name, '<'); at && *at && *at != '>';) {
        const char *start = at + 1 + strspn(at + 1, " ");
        for (at = start; *at && *at != ',' && *at != '>';)
            at = skip(at);
        size_t length = (size_t)(at - start);
        vec_push(&all, arena_strndup(arena, start, length - (length && at[-1] == ' ')));
    }
    size_t wanted = (size_t)index + (index < 0 ? all.count : 0);
    return wanted < all.count ? all.items[wanted] : NULL;
}

const char *spelling_of_vtable(struct arena *arena, const char *demangled)
{
    static const char prefix[] = "vtable for ", partial[] = "construction vtable for ";
    const char *end = strstr(demangled, "-in-");
    if (end && spelling_starts_with(demangled, partial))
        return spelling_as_written(arena,
                                   arena_strndup(arena, demangled + strlen(partial),
                                                 (size_t)(end - demangled) - strlen(partial)));
    return spelling_starts_with(demangled, prefix)
               ? spelling_as_written(arena, demangled + strlen(prefix))
               : NULL;
}

// gcc puts a star before the name of a class that is local to its unit.
const char *spelling_of_type_info(struct arena *arena, const char *mangled)
{
    mangled += *mangled == '*';
    if (!isdigit((unsigned char)*mangled) && (!*mangled || !strchr("NSZ", *mangled)))
        return NULL;
    return spelling_of_vtable(arena, demangle(arena, arena_format(arena, "_ZTV%s", mangled)).name);
}

// The first parenthesis of a type that is outside its template arguments, or NULL.
static const char *find_declarator(const char *type)
{
    for (const char *at = type; *at; at = skip(at))
        if (*at == '(')
            return at;
    return NULL;
}

// Whether the declarator starts with a pointer or a reference, as in "(*)" and "(*(int))", or with
// a pointer to a member. The name of a local class has parentheses too, but these hold parameters.
static bool declares_pointer(const char *type, bool is_to_member)
{
    const char *open = find_declarator(type);
    if (!open || !is_to_member)
        return open && (open[1] == '*' || open[1] == '&');
    const char *at = open + 1;
    while (*at && *at != '*' && *at != '(' && *at != ')' && *at != ' ')
        at = skip(at);
    return *at == '*' && at[-1] == ':' && open > type && open[-1] == ' ';
}

bool spelling_of_callee(struct arena *arena, const char *demangled, struct callee_spelling *callee)
{
    bool is_gnu = spelling_starts_with(demangled, "std::_Function_handler<");
    if (!is_gnu && !spelling_starts_with(demangled, "vtable for std::__1::__function::__func<"))
        return false;
    const char *name = spelling_as_written(arena, demangled);
    const char *type = spelling_argument(arena, name, is_gnu ? 1 : 0);
    *callee = (struct callee_spelling){type, spelling_argument(arena, name, is_gnu ? 0 : -1),
                                       CALLEE_OBJECT};
    if (!type || !callee->signature)
        return false;
    const char *bound = spelling_starts_with(type, is_gnu ? "std::_Bind<" : "std::__1::__bind<")
                            ? spelling_argument(arena, type, 0)
                            : NULL;
    if (bound && (declares_pointer(bound, false) || declares_pointer(bound, true)))
        callee->kind = CALLEE_BOUND_FUNCTION;
    else if (declares_pointer(type, false))
        callee->kind = CALLEE_FUNCTION;
    else if (declares_pointer(type, true))
        callee->kind = CALLEE_METHOD;
    return true;
}
