#include "types/typedefs.h"

#include "types/compiler.h"

#include <string.h>

#define TYPEDEF_FORMAT TYPEDEF_PREFIX "%zu"
#define TYPEDEF_FILE "graft-typedef"
#define END_OF_HEADERS "typedef int graft_end_of_headers;"

enum { MAX_ATTEMPTS = 4, MAX_COMPLAINTS = 3 };

// A prototype may use these without a --header.
static const struct {
    const char *word, *header;
} library_headers[] = {
    {"std::", "array"},
    {"std::", "memory"},
    {"std::", "optional"},
    {"std::", "span"},
    {"std::", "string"},
    {"std::", "string_view"},
    {"std::", "vector"},
    {"stream", "istream"},
    {"stringstream", "sstream"},
    {"fstream", "fstream"},
    {"map<", "map"},
    {"set<", "set"},
    {"unordered_", "unordered_map"},
    {"unordered_", "unordered_set"},
    {"list<", "list"},
    {"deque<", "deque"},
    {"tuple<", "tuple"},
    {"variant<", "variant"},
    {"function<", "functional"},
    {"filesystem::", "filesystem"},
    {"chrono::", "chrono"},
    {"complex<", "complex"},
};

static bool needs_header(const struct declaration_sources *sources, const char *word)
{
    vec_each (prototype, &sources->prototypes)
        if (strstr(*prototype, "std::") && strstr(*prototype, word))
            return true;
    return false;
}

static void add_typedef(struct strbuf *text, const struct scanned *function, size_t number)
{
    strbuf_format(text, "typedef %s " TYPEDEF_FORMAT " %s;\n", function->before, number,
                  function->after);
}

static void write_source(const struct typedefs *typedefs, const struct declaration_sources *sources,
                         bool is_cxx, struct strbuf *text)
{
    static const char *const for_c[] = {"stdarg.h", "stdbool.h",   "stddef.h", "stdint.h",
                                        "stdio.h",  "sys/types.h", "time.h"};
    strbuf_add(text, "#line 1 \"--header\"\n");
    vec_each (header, &sources->headers) {
        scoped_free char *path = realpath(*header, NULL);
        strbuf_format(text, path ? "#include \"%s\"\n" : "#include <%s>\n", path ? path : *header);
    }
    strbuf_add(text, END_OF_HEADERS "\n");
    for (size_t i = 0; sources->prototypes.count && i < COUNT_OF(for_c); i++)
        strbuf_format(text, "#include <%s>\n", for_c[i]);
    for (size_t i = 0; is_cxx && i < COUNT_OF(library_headers); i++)
        if (needs_header(sources, library_headers[i].word))
            strbuf_format(text, "#include <%s>\n", library_headers[i].header);
    strbuf_add(text, "#line 1 \"--prototype\"\n");
    for (size_t i = 0; i < typedefs->prototype_count; i++)
        add_typedef(text, &typedefs->functions.items[i], i);
}

static void add_mangled_type(struct strbuf *text, const struct scanned *function, size_t number)
{
    strbuf_format(text, "template char graft_mangled<%zu, %s" TYPEDEF_FORMAT ">;\n", number,
                  function->scope, number);
}

// A typedef is on the line of its number, in a file of its own, so a complaint tells which it is.
static void add_typedefs(const struct typedefs *typedefs, const char *headers, const char *rest,
                         bool is_cxx, const bool *is_rejected, struct strbuf *text)
{
    // Compilers describe a typedef in a class or a namespace only if something uses it.
    scoped_strbuf uses = {0};
    if (is_cxx)
        strbuf_add(&uses, "template <int, typename> char graft_mangled;\n");
    for (size_t i = 0; is_cxx && i < typedefs->prototype_count; i++)
        add_mangled_type(&uses, &typedefs->functions.items[i], i);
    const char *at = headers;
    for (size_t i = typedefs->prototype_count; i < typedefs->functions.count; i++) {
        const struct scanned *function = &typedefs->functions.items[i];
        if (is_rejected[i] || function->is_template || function->end < at)
            continue;
        strbuf_add_bytes(text, at, (size_t)(function->end - at));
        at = function->end;
        strbuf_format(text, "\n# %zu \"" TYPEDEF_FILE "\"\n", i + 1);
        add_typedef(text, function, i);
        strbuf_add(text, "# 1 \"--header\" 3\n");
        if (!*function->scope && !function->is_mangled)
            continue;
        strbuf_format(&uses, "\n# %zu \"" TYPEDEF_FILE "\"\n%s" TYPEDEF_FORMAT " *graft_use_%zu;",
                      i + 1, function->scope, i, i);
        add_mangled_type(&uses, function, i);
    }
    strbuf_format(text, "%s%s%s", at, rest, strbuf_text(&uses));
}

static bool reject_typedefs(const char *complaints, bool *is_rejected, size_t count)
{
    bool has_rejected = false;
    for (const char *at = complaints; (at = strstr(at, TYPEDEF_FILE ":")); at++) {
        size_t number = strtoul(at + strlen(TYPEDEF_FILE ":"), NULL, 10) - 1;
        if (number < count && !is_rejected[number])
            has_rejected = is_rejected[number] = true;
    }
    return has_rejected;
}

// Leaves the image NULL if the compiler rejects the sources in this language.
static struct error *compile(struct typedefs *typedefs, const struct declaration_sources *sources,
                             bool is_cxx, enum cxx_library library, struct strbuf *complaints)
{
    scoped_vec struct strings flags = {0};
    vec_each (folder, &sources->include_dirs)
        vec_push(&flags, arena_format(&typedefs->arena, "-I%s", *folder));
    vec_each (definition, &sources->definitions)
        vec_push(&flags, arena_format(&typedefs->arena, "-D%s", *definition));
    scoped_strbuf source = {0}, whole = {0};
    write_source(typedefs, sources, is_cxx, &source);
    TRY(compiler_preprocess(is_cxx, library, source.bytes, &flags, &whole, complaints));
    const char *rest = strstr(strbuf_text(&whole), END_OF_HEADERS);
    if (!rest)
        return NULL;

    typedefs->library = is_cxx ? cxx_library_of_text(whole.bytes) : CXX_NONE;
    scoped_free char *headers = xstrndup(whole.bytes, (size_t)(rest - whole.bytes));
    typedefs->functions.count = typedefs->prototype_count;
    scan_header(&typedefs->arena, headers, is_cxx, &typedefs->functions);
    size_t count = typedefs->functions.count;
    scoped_free bool *is_rejected = xcalloc(count + 1, sizeof *is_rejected);
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        strbuf_truncate(&source, 0);
        add_typedefs(typedefs, headers, rest, is_cxx, is_rejected, &source);
        TRY(compiler_describe(is_cxx, library, source.bytes, &typedefs->image, complaints));
        if (typedefs->image)
            return NULL;
        if (!reject_typedefs(strbuf_text(complaints), is_rejected, count))
            break;
    }
    // The typedefs have moved the lines that the complaints point to.
    scoped(image) unchanged = NULL;
    scoped_strbuf located = {0};
    TRY(compiler_describe(is_cxx, library, whole.bytes, &unchanged, &located));
    if (!unchanged) {
        strbuf_truncate(complaints, 0);
        strbuf_add(complaints, strbuf_text(&located));
    }
    return NULL;
}

static bool looks_like_cxx(const struct declaration_sources *sources)
{
    vec_each (header, &sources->headers) {
        const char *extension = strrchr(*header, '.');
        if (!extension || (strcmp(extension, ".h") != 0 && strcmp(extension, ".c") != 0))
            return true;
    }
    vec_each (prototype, &sources->prototypes)
        if (strpbrk(*prototype, ":&<"))
            return true;
    return false;
}

static size_t count_errors(const struct strbuf *complaints)
{
    size_t count = 0;
    for (const char *at = strbuf_text(complaints); (at = strstr(at, "error: ")); at++)
        count++;
    return count;
}

static struct error *rejection(struct strbuf *complaints)
{
    scoped_strbuf errors = {0};
    int count = 0;
    for (char *rest = complaints->bytes, *line; rest && (line = strtok_r(rest, "\n", &rest));)
        if ((strstr(line, "error") || !*rest) && count++ < MAX_COMPLAINTS &&
            (count == 1 || strstr(line, "error")))
            strbuf_format(&errors, "%s%s", count > 1 ? "; " : "", line);
    struct error *error =
        error_usage("the compiler rejects the declarations: %s", strbuf_text(&errors));
    if (strstr(strbuf_text(&errors), "--prototype:"))
        return error_hint(
            error, "declare its types with --header, or write `void *` for a pointer to one");
    return error_hint(error, "add the -I and -D options that it needs, or an earlier --header");
}

struct error *typedefs_compile(struct typedefs *typedefs, const struct declaration_sources *sources,
                               enum cxx_library library)
{
    vec_each (prototype, &sources->prototypes) {
        struct scanned function;
        if (!scan_prototype(&typedefs->arena, *prototype, &function))
            return error_hint(error_usage("'%s' is not the prototype of one function", *prototype),
                              "write it as in a header: 'int open(const char *path, int flags)'");
        vec_push(&typedefs->functions, function);
    }
    typedefs->prototype_count = typedefs->functions.count;
    bool is_cxx = library || looks_like_cxx(sources);
    scoped_strbuf complaints = {0}, as_cxx = {0};
    TRY(compile(typedefs, sources, is_cxx, library, &complaints));
    if (!typedefs->image && !is_cxx &&
        error_discard(compile(typedefs, sources, true, library, &as_cxx)))
        strbuf_truncate(&as_cxx, 0);
    if (!typedefs->image)
        return rejection(as_cxx.length && count_errors(&as_cxx) < count_errors(&complaints)
                             ? &as_cxx
                             : &complaints);
    return NULL;
}

void typedefs_fini(struct typedefs *typedefs)
{
    if (typedefs->image)
        image_free(typedefs->image);
    vec_fini(&typedefs->functions);
    arena_fini(&typedefs->arena);
}
