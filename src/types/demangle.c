#include "types/demangle.h"

#include "base/strbuf.h"
#include "types/libiberty.h"

#include <ctype.h>
#include <string.h>

void demangle_append(const char *text, size_t length, void *strbuf)
{
    strbuf_add_bytes(strbuf, text, length);
}

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// Dots are also part of Go's names and of Rust's, so only the words of compilers count.
const char *demangle_find_clone_suffix(const char *symbol)
{
    static const char *const words[] = {"constprop",   "isra",    "part",   "cold",
                                        "lto_priv",    "llvm",    "__uniq", "localalias",
                                        "specialized", "argprom", "ifunc"};
    const char *first = strchr(symbol, '.');
    for (const char *dot = first; dot && dot != symbol; dot = strchr(dot + 1, '.')) {
        size_t length = strcspn(dot + 1, ".");
        for (size_t i = 0; i < COUNT_OF(words); i++)
            if (strlen(words[i]) == length && has_prefix(dot + 1, words[i]))
                return dot;
        if (dot == first && length && strspn(dot + 1, "0123456789") == length)
            return dot;
    }
    return NULL;
}

// A failed attempt may have written a part of the name.
static const char *run(struct arena *arena, const char *symbol, int options,
                       int (*demangler)(const char *, int, demangle_callbackref, void *))
{
    scoped_strbuf text = {0};
    bool is_done = demangler(symbol, options, demangle_append, &text);
    return is_done ? arena_strdup(arena, strbuf_text(&text)) : NULL;
}

static const char *without_abi_tags(struct arena *arena, const char *name)
{
    if (!name || !strstr(name, "[abi:"))
        return name;
    char *copy = arena_strdup(arena, name);
    for (char *tag = copy, *end; (tag = strstr(tag, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
    return copy;
}

static bool is_mangled(const char *symbol)
{
    return has_prefix(symbol, "_Z") || has_prefix(symbol, "_R");
}

// Tells Rust's older names, which are valid C++ names too, by the hash that ends them.
static const char *demangle_rust(struct arena *arena, const char *symbol)
{
    bool may_be_rust = has_prefix(symbol, "_R") || strstr(symbol, "17h");
    return may_be_rust ? run(arena, symbol, DMGL_NO_OPTS, rust_demangle_callback) : NULL;
}

// libiberty leaves the parameters on what "virtual thunk to" and the like introduce.
static const char *without_parameters(struct arena *arena, const char *name)
{
    const char *at = strrchr(name, ')');
    for (int depth = 0; at && at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0)
            return arena_strndup(arena, name, (size_t)(at - name));
    }
    return name;
}

// Rust's newer names put a method's type in brackets, "<shop::Cart>::add", which people leave out.
static const char *without_type_brackets(struct arena *arena, const char *name)
{
    if (name[0] != '<' || !isalpha((unsigned char)name[1]))
        return name;
    int depth = 0;
    for (const char *at = name; *at && !(depth == 1 && *at == ' '); at++) {
        depth += (*at == '<') - (*at == '>' && at[-1] != '-');
        if (depth == 0)
            return arena_format(arena, "%.*s%s", (int)(at - name - 1), name + 1, at + 1);
    }
    return name;
}

// They also write an instance as an expression does: "largest::<i32>".
static const char *without_turbofish(struct arena *arena, const char *name)
{
    if (!strstr(name, "::<"))
        return name;
    char *copy = arena_strdup(arena, name);
    for (char *at = copy; (at = strstr(at, "::<"));)
        memmove(at, at + 2, strlen(at + 2) + 1);
    return copy;
}

struct demangled demangle(struct arena *arena, const char *symbol)
{
    const char *suffix = demangle_find_clone_suffix(symbol);
    const char *base = suffix ? arena_strndup(arena, symbol, (size_t)(suffix - symbol)) : symbol;
    struct demangled result = {NAME_PLAIN, base, base, suffix};
    if (!is_mangled(base))
        return result;

    const char *name = demangle_rust(arena, base);
    if (name) {
        name = without_type_brackets(arena, name);
        const char *shown = has_prefix(base, "_R") ? without_turbofish(arena, name) : name;
        return (struct demangled){NAME_RUST, shown, name, suffix};
    }
    // The result type is dropped by leaving it off the front: DMGL_RET_DROP would also drop those
    // of the function types among the template arguments.
    name = run(arena, base, DMGL_ANSI, cplus_demangle_v3_callback);
    const char *full = run(arena, base, DMGL_ANSI | DMGL_PARAMS, cplus_demangle_v3_callback);
    if (!name || !full)
        return result;
    if (has_prefix(base, "_ZTh") || has_prefix(base, "_ZTv") || has_prefix(base, "_ZTc") ||
        has_prefix(base, "_ZGT"))
        name = without_parameters(arena, name);
    // What chooses among a function's target_clones is not that function.
    if (strstr(base, ".resolver")) {
        name = arena_format(arena, "%s.resolver", without_abi_tags(arena, name));
        return (struct demangled){NAME_CXX, name, name, suffix};
    }
    const char *start = strstr(full, name);
    while (start && start[strlen(name)] != '(' && start[strlen(name)])
        start = strstr(start + 1, name);
    return (struct demangled){NAME_CXX, without_abi_tags(arena, name),
                              without_abi_tags(arena, start ? start : full), suffix};
}

const char *demangle_verbatim(struct arena *arena, const char *symbol)
{
    if (!is_mangled(symbol))
        return symbol;
    const char *text = demangle_rust(arena, symbol);
    if (!text)
        text = run(arena, symbol, DMGL_ANSI | DMGL_PARAMS, cplus_demangle_v3_callback);
    return text ? text : symbol;
}
