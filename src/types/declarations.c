// Each function gets a typedef of its type, right after its declaration. The compiler turns those
// into DWARF, and the DWARF reader does the rest.
#include "types/declarations.h"

#include "base/map.h"
#include "types/compiler.h"
#include "types/debug_info.h"
#include "types/demangle.h"
#include "types/mangled.h"
#include "types/scan.h"

#include <string.h>

#define TYPEDEF_FORMAT "graft_type_%zu"
#define TYPEDEF_FILE "graft-typedef"
#define END_OF_HEADERS "typedef int graft_end_of_headers;"

enum { MAX_ATTEMPTS = 4, MAX_COMPLAINTS = 3 };

struct declared {
    const struct scanned *scanned;
    size_t number;
    struct declared *next; // of the same name
    const struct signature *signature;
};

struct declarations {
    struct arena arena;
    struct scanned_list functions; // the prototypes first
    size_t prototype_count;
    struct map by_name;
    struct image *image;
    struct debug_info *info;
    struct mangled_names *mangled_names;
};

void declarations_free(struct declarations *declarations)
{
    if (declarations->image) {
        debug_info_free(declarations->info);
        mangled_names_free(declarations->mangled_names);
        image_free(declarations->image);
    }
    map_fini(&declarations->by_name);
    vec_fini(&declarations->functions);
    arena_fini(&declarations->arena);
    free(declarations);
}

static void add_typedef(struct strbuf *text, const struct scanned *function, size_t number)
{
    strbuf_format(text, "typedef %s " TYPEDEF_FORMAT " %s;\n", function->before, number,
                  function->after);
}

static void write_source(const struct declarations *declarations,
                         const struct declaration_sources *sources, bool is_cxx,
                         struct strbuf *text)
{
    static const char *const for_c[] = {"stdarg.h", "stdbool.h",   "stddef.h", "stdint.h",
                                        "stdio.h",  "sys/types.h", "time.h"};
    static const char *const for_cxx[] = {"array",  "memory",      "optional", "span",
                                          "string", "string_view", "vector"};
    strbuf_add(text, "#line 1 \"--header\"\n");
    vec_each (header, &sources->headers) {
        scoped_free char *path = realpath(*header, NULL);
        strbuf_format(text, path ? "#include \"%s\"\n" : "#include <%s>\n", path ? path : *header);
    }
    strbuf_add(text, END_OF_HEADERS "\n");
    bool needs_library = false;
    vec_each (prototype, &sources->prototypes)
        needs_library |= is_cxx && strstr(*prototype, "std::");
    for (size_t i = 0; sources->prototypes.count && i < COUNT_OF(for_c); i++)
        strbuf_format(text, "#include <%s>\n", for_c[i]);
    for (size_t i = 0; needs_library && i < COUNT_OF(for_cxx); i++)
        strbuf_format(text, "#include <%s>\n", for_cxx[i]);
    strbuf_add(text, "#line 1 \"--prototype\"\n");
    for (size_t i = 0; i < declarations->prototype_count; i++)
        add_typedef(text, &declarations->functions.items[i], i);
}

// A typedef is on the line of its number, in a file of its own, so a complaint tells which it is.
static void add_typedefs(const struct declarations *declarations, const char *headers,
                         const char *rest, const bool *is_rejected, struct strbuf *text)
{
    // Compilers describe a typedef in a class or a namespace only if something uses it.
    scoped_strbuf uses = {0};
    const char *at = headers;
    for (size_t i = declarations->prototype_count; i < declarations->functions.count; i++) {
        const struct scanned *function = &declarations->functions.items[i];
        if (is_rejected[i] || function->end < at)
            continue;
        strbuf_add_bytes(text, at, (size_t)(function->end - at));
        at = function->end;
        strbuf_format(text, "\n# %zu \"" TYPEDEF_FILE "\"\n", i + 1);
        add_typedef(text, function, i);
        strbuf_add(text, "# 1 \"--header\" 3\n");
        if (*function->scope)
            strbuf_format(&uses,
                          "\n# %zu \"" TYPEDEF_FILE "\"\n%s" TYPEDEF_FORMAT " *graft_use_%zu;\n",
                          i + 1, function->scope, i, i);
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
static struct error *compile(struct declarations *declarations,
                             const struct declaration_sources *sources, bool is_cxx,
                             struct strbuf *complaints)
{
    scoped_vec struct strings flags = {0};
    vec_each (folder, &sources->include_dirs)
        vec_push(&flags, arena_format(&declarations->arena, "-I%s", *folder));
    vec_each (definition, &sources->definitions)
        vec_push(&flags, arena_format(&declarations->arena, "-D%s", *definition));
    scoped_strbuf source = {0}, whole = {0};
    write_source(declarations, sources, is_cxx, &source);
    TRY(compiler_preprocess(is_cxx, source.bytes, &flags, &whole, complaints));
    const char *rest = strstr(strbuf_text(&whole), END_OF_HEADERS);
    if (!rest)
        return NULL;

    scoped_free char *headers = xstrndup(whole.bytes, (size_t)(rest - whole.bytes));
    declarations->functions.count = declarations->prototype_count;
    scan_header(&declarations->arena, headers, is_cxx, &declarations->functions);
    size_t count = declarations->functions.count;
    scoped_free bool *is_rejected = xcalloc(count + 1, sizeof *is_rejected);
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        strbuf_truncate(&source, 0);
        add_typedefs(declarations, headers, rest, is_rejected, &source);
        TRY(compiler_describe(is_cxx, source.bytes, &declarations->image, complaints));
        if (declarations->image)
            return NULL;
        if (!reject_typedefs(strbuf_text(complaints), is_rejected, count))
            break;
    }
    // The typedefs have moved the lines that the complaints point to.
    scoped(image) unchanged = NULL;
    scoped_strbuf located = {0};
    TRY(compiler_describe(is_cxx, whole.bytes, &unchanged, &located));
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

static void index_functions(struct declarations *declarations)
{
    for (size_t i = declarations->functions.count; i-- > 0;) {
        const struct scanned *function = &declarations->functions.items[i];
        const char *names[] = {function->name, function->label};
        for (size_t j = 0; j < COUNT_OF(names) && names[j]; j++) {
            struct declared *declared = arena_new(&declarations->arena, struct declared);
            *declared = (struct declared){function, i,
                                          map_get_text(&declarations->by_name, names[j]), NULL};
            map_put_text(&declarations->by_name, names[j], declared);
        }
    }
}

static struct error *read_sources(struct declarations *declarations,
                                  const struct declaration_sources *sources)
{
    vec_each (prototype, &sources->prototypes) {
        struct scanned function;
        if (!scan_prototype(&declarations->arena, *prototype, &function))
            return error_hint(error_usage("'%s' is not the prototype of one function", *prototype),
                              "write it as in a header: 'int open(const char *path, int flags)'");
        vec_push(&declarations->functions, function);
    }
    declarations->prototype_count = declarations->functions.count;
    bool is_cxx = looks_like_cxx(sources);
    scoped_strbuf complaints = {0}, as_cxx = {0};
    TRY(compile(declarations, sources, is_cxx, &complaints));
    if (!declarations->image && !is_cxx &&
        error_discard(compile(declarations, sources, true, &as_cxx)))
        strbuf_truncate(&as_cxx, 0);
    if (!declarations->image)
        return rejection(as_cxx.length && count_errors(&as_cxx) < count_errors(&complaints)
                             ? &as_cxx
                             : &complaints);
    declarations->info = debug_info_new(declarations->image);
    declarations->mangled_names = mangled_names_new(declarations->image);
    index_functions(declarations);
    return NULL;
}

void declaration_sources_fini(struct declaration_sources *sources)
{
    vec_fini(&sources->headers);
    vec_fini(&sources->prototypes);
    vec_fini(&sources->include_dirs);
    vec_fini(&sources->definitions);
}

struct error *declarations_read(const struct declaration_sources *sources,
                                struct declarations **result)
{
    scoped(declarations) declarations = xcalloc(1, sizeof *declarations);
    if (sources->headers.count || sources->prototypes.count)
        TRY(read_sources(declarations, sources));
    *result = take(declarations);
    return NULL;
}

const struct type *declarations_find_type(struct declarations *declarations, const char *name)
{
    return declarations->info ? debug_info_find_type(declarations->info, 0, name) : NULL;
}

static struct parameter this_of(struct declarations *declarations, const struct scanned *function)
{
    struct arena *arena = &declarations->arena;
    const char *name =
        arena_strndup(arena, function->scope, strlen(function->scope) - strlen("::"));
    struct parameter this = mangled_this(declarations->mangled_names, name);
    const struct type *class = declarations_find_type(declarations, name);
    if (class)
        this.type = type_pointer_to(arena, class);
    return this;
}

static const struct signature *signature_of(struct declarations *declarations,
                                            struct declared *declared)
{
    if (declared->signature)
        return declared->signature;
    const struct scanned *function = declared->scanned;
    scoped_free char *name = xformat("%s" TYPEDEF_FORMAT, function->scope, declared->number);
    const struct type *type = declarations_find_type(declarations, name);
    if (!type || type_strip(type)->kind != TYPE_FUNCTION)
        return NULL;
    const struct type_body *body = type_body(type);
    struct parameter *parameters =
        arena_alloc(&declarations->arena, body->member_count + 1, sizeof *parameters);
    size_t count = 0;
    if (function->has_this)
        parameters[count++] = this_of(declarations, function);
    for (size_t i = 0; i < body->member_count; i++)
        parameters[count++] =
            (struct parameter){i < function->parameter_count ? function->parameter_names[i] : NULL,
                               .type = body->members[i].type};
    bool is_prototype = declared->number < declarations->prototype_count;
    struct signature signature = {
        .source = is_prototype ? SOURCE_PROTOTYPE : SOURCE_HEADER,
        .result = function->has_result || !is_prototype ? type_strip(type)->target : NULL,
        .parameters = parameters,
        .parameter_count = count,
        .is_variadic = body->is_variadic,
        .may_take_this = is_prototype && strstr(function->name, "::"),
        .is_const = function->is_const,
        .is_structor = !function->has_result && function->has_this,
    };
    return declared->signature = arena_copy(&declarations->arena, &signature, 1, sizeof signature);
}

enum match { MATCH_NONE, MATCH_COUNT, MATCH_TYPES };

static enum match match_overload(const struct signature *declared, const struct signature *mangled)
{
    const struct signature *both[] = {declared, mangled};
    size_t first[2];
    for (size_t i = 0; i < 2; i++)
        first[i] = both[i]->parameter_count && both[i]->parameters[0].is_this;
    size_t count = declared->parameter_count - first[0];
    if (count != mangled->parameter_count - first[1])
        return MATCH_NONE;
    for (size_t i = 0; i < count; i++)
        if (!mangled_type_matches(declared->parameters[first[0] + i].type,
                                  mangled->parameters[first[1] + i].type))
            return MATCH_COUNT;
    return declared->is_const == mangled->is_const || declared->source == SOURCE_PROTOTYPE
               ? MATCH_TYPES
               : MATCH_NONE;
}

// A prototype may say `void *` for any pointer, or a number for an enum.
static bool may_stand_for(const struct signature *prototype, const struct signature *mangled)
{
    for (size_t i = 1; i <= prototype->parameter_count; i++) {
        const struct type *given = prototype->parameters[prototype->parameter_count - i].type;
        const struct type *real = mangled->parameters[mangled->parameter_count - i].type;
        if (!mangled_type_matches(given, real) && type_is_complete(real) &&
            !(type_is_pointer(given) && type_is_pointer(real)))
            return false;
    }
    return true;
}

const struct signature *declarations_find_function(struct declarations *declarations,
                                                   const char *symbol)
{
    if (!declarations->image)
        return NULL;
    scoped_arena arena = {0};
    struct demangled name = demangle(&arena, symbol);
    struct declared *exact = map_get_text(&declarations->by_name, symbol);
    struct mangled_function mangled;
    bool is_overloaded = !exact && name.language == NAME_CXX;
    if (is_overloaded && (!map_get_text(&declarations->by_name, name.name) ||
                          !mangled_read(declarations->mangled_names, symbol, &mangled)))
        return NULL;

    const struct signature *loose = NULL;
    for (struct declared *declared = exact ? exact
                                           : map_get_text(&declarations->by_name, name.name);
         declared; declared = declared->next) {
        const struct signature *signature = signature_of(declarations, declared);
        if (!signature)
            continue;
        enum match match =
            is_overloaded ? match_overload(signature, &mangled.signature) : MATCH_TYPES;
        if (match == MATCH_TYPES)
            return signature;
        if (match == MATCH_COUNT && signature->source == SOURCE_PROTOTYPE &&
            may_stand_for(signature, &mangled.signature))
            loose = signature;
    }
    return loose;
}

void declarations_list_unused(const struct declarations *declarations, struct strings *names)
{
    for (size_t i = 0; i < declarations->prototype_count; i++) {
        const char *name = declarations->functions.items[i].name;
        const struct declared *declared = map_get_text(&declarations->by_name, name);
        while (declared && declared->number != i)
            declared = declared->next;
        if (declared && !declared->signature)
            vec_push(names, name);
    }
}
