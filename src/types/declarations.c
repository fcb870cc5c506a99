#include "types/declarations.h"

#include "base/map.h"
#include "types/debug_info.h"
#include "types/demangle.h"
#include "types/mangled.h"
#include "types/typedefs.h"

#include <string.h>

struct declared {
    const struct scanned *scanned;
    size_t number;
    struct declared *next; // of the same name
    const struct signature *signature;
};

struct declarations {
    struct arena arena;
    struct declaration_sources sources;
    struct typedefs typedefs;
    struct map by_name;
    const char **mangled_types; // for each function, the symbol that holds its type, or NULL
    struct debug_info *info;
    struct mangled_names *mangled_names;

    // The same sources with another standard library. They have no `info` if that has failed.
    struct declarations *others[CXX_LIBRARY_COUNT];
    struct declarations *first; // in one of those, what it is another of
};

void declarations_free(struct declarations *declarations)
{
    for (size_t i = 0; i < CXX_LIBRARY_COUNT; i++)
        if (declarations->others[i])
            declarations_free(declarations->others[i]);
    if (declarations->info) {
        debug_info_free(declarations->info);
        mangled_names_free(declarations->mangled_names);
    }
    typedefs_fini(&declarations->typedefs);
    declaration_sources_fini(&declarations->sources);
    map_fini(&declarations->by_name);
    arena_fini(&declarations->arena);
    free(declarations);
}

static void index_functions(struct declarations *declarations)
{
    const struct scanned_list *functions = &declarations->typedefs.functions;
    for (size_t i = functions->count; i-- > 0;) {
        const struct scanned *function = &functions->items[i];
        const char *names[] = {function->name, function->label};
        for (size_t j = 0; j < COUNT_OF(names) && names[j]; j++) {
            struct declared *declared = arena_new(&declarations->arena, struct declared);
            *declared = (struct declared){function, i,
                                          map_get_text(&declarations->by_name, names[j]), NULL};
            map_put_text(&declarations->by_name, names[j], declared);
        }
    }
    declarations->mangled_types =
        arena_alloc(&declarations->arena, functions->count, sizeof(const char *));
    size_t count;
    const struct symbol *symbols = image_own_symbols(declarations->typedefs.image, &count);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (strncmp(symbol->name, MANGLED_TYPE_PREFIX, strlen(MANGLED_TYPE_PREFIX)) != 0)
            continue;
        size_t number = strtoul(symbol->name + strlen(MANGLED_TYPE_PREFIX), NULL, 10);
        if (number < functions->count)
            declarations->mangled_types[number] = symbol->name;
    }
}

static struct error *read_sources(struct declarations *declarations,
                                  const struct declaration_sources *sources,
                                  enum cxx_library library)
{
    TRY(typedefs_compile(&declarations->typedefs, sources, library));
    declarations->info = debug_info_new(declarations->typedefs.image);
    declarations->mangled_names = mangled_names_new(declarations->typedefs.image);
    index_functions(declarations);
    return NULL;
}

static struct strings copy_of(struct arena *arena, const struct strings *texts)
{
    struct strings copy = {0};
    vec_each (text, texts)
        vec_push(&copy, arena_strdup(arena, *text));
    return copy;
}

struct error *declarations_read(const struct declaration_sources *sources,
                                struct declarations **result)
{
    scoped(declarations) declarations = xcalloc(1, sizeof *declarations);
    if (sources->headers.count || sources->prototypes.count)
        TRY(read_sources(declarations, sources, CXX_NONE));
    struct arena *arena = &declarations->arena;
    declarations->sources = (struct declaration_sources){
        copy_of(arena, &sources->headers), copy_of(arena, &sources->prototypes),
        copy_of(arena, &sources->include_dirs), copy_of(arena, &sources->definitions)};
    *result = take(declarations);
    return NULL;
}

bool declarations_use_cxx_library(const struct declarations *declarations)
{
    return declarations->typedefs.library;
}

struct declarations *declarations_with(struct declarations *declarations, enum cxx_library library)
{
    if (!library || library == declarations->typedefs.library)
        return declarations;
    struct declarations **other = &declarations->others[library];
    if (!*other) {
        *other = xcalloc(1, sizeof **other);
        (*other)->first = declarations;
        error_discard(read_sources(*other, &declarations->sources, library));
    }
    return *other;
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
    scoped_free char *name = xformat("%s" TYPEDEF_PREFIX "%zu", function->scope, declared->number);
    const struct type *type =
        function->is_template ? NULL : declarations_find_type(declarations, name);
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
    bool is_prototype = declared->number < declarations->typedefs.prototype_count;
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

static size_t count_written(const struct signature *signature)
{
    return signature->parameter_count -
           (signature->parameter_count && signature->parameters[0].is_this);
}

// A prototype may say `void *` for any pointer, or a number for an enum.
static bool may_stand_for(const struct signature *prototype, const struct signature *mangled)
{
    if (count_written(prototype) != count_written(mangled))
        return false;
    for (size_t i = 1; i <= count_written(prototype); i++) {
        const struct type *given = prototype->parameters[prototype->parameter_count - i].type;
        const struct type *real = mangled->parameters[mangled->parameter_count - i].type;
        bool is_loose = type_is_pointer(given) && type_is_pointer(real)
                            ? !type_is_record(type_strip(given)->target) ||
                                  !type_is_record(type_strip(real)->target)
                            : !type_is_complete(real);
        if (!is_loose && !mangled_type_matches(given, real))
            return false;
    }
    return true;
}

static bool has_same_types(const struct signature *prototype, const struct signature *mangled)
{
    for (size_t i = 1; i <= count_written(prototype); i++)
        if (!mangled_type_matches(prototype->parameters[prototype->parameter_count - i].type,
                                  mangled->parameters[mangled->parameter_count - i].type))
            return false;
    return true;
}

enum match { MATCH_NONE, MATCH_LOOSE, MATCH_ALIKE, MATCH_EXACT };

static enum match match_overload(const struct declarations *declarations,
                                 const struct declared *declared, const char *symbol,
                                 const struct mangled_function *mangled)
{
    const struct signature *signature = declared->signature;
    const char *type = declarations->mangled_types[declared->number];
    bool is_prototype = signature->source == SOURCE_PROTOTYPE;
    if (type && mangled_takes_same(symbol, type) &&
        (is_prototype || (signature->is_const == mangled->signature.is_const &&
                          declared->scanned->is_for_rvalue == mangled->is_for_rvalue)))
        return MATCH_EXACT;
    if (!is_prototype || !may_stand_for(signature, &mangled->signature))
        return MATCH_NONE;
    return has_same_types(signature, &mangled->signature) ? MATCH_ALIKE : MATCH_LOOSE;
}

// "geo::Box::at" for "geo::Box<int>::at<long>".
static const char *without_arguments(struct arena *arena, const char *name)
{
    char *copy = arena_strdup(arena, name), *to = copy;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        if (!depth && strncmp(at, "operator", strlen("operator")) == 0) {
            size_t length = strlen("operator");
            length += strspn(at + length, "<>=!+-*/%^&|~,()[]");
            to = mempcpy(to, at, length);
            at += length - 1;
            continue;
        }
        depth += *at == '<';
        if (!depth && (*at != ' ' || at[1] != '<'))
            *to++ = *at;
        depth -= depth && *at == '>';
    }
    *to = '\0';
    return copy;
}

static bool is_operator_word(const char *word)
{
    return strcmp(word, "new") == 0 || strcmp(word, "new[]") == 0 || strcmp(word, "delete") == 0 ||
           strcmp(word, "delete[]") == 0 || strcmp(word, "co_await") == 0;
}

static const char *as_scanned(struct arena *arena, const char *name)
{
    static const char conversion[] = "::" SCAN_CONVERSION " ";
    const char *start = strstr(name, conversion);
    return start && !is_operator_word(start + strlen(conversion))
               ? arena_strndup(arena, name, (size_t)(start - name) + strlen(conversion) - 1)
               : name;
}

static bool is_of_standard_library(const char *name)
{
    return strncmp(name, "std::", strlen("std::")) == 0 ||
           (strncmp(name, "__", strlen("__")) == 0 && strstr(name, "::"));
}

static const struct signature *find_function(struct declarations *declarations, const char *symbol,
                                             enum declaration_miss *miss)
{
    scoped_arena arena = {0};
    struct demangled name = demangle(&arena, symbol);
    struct declared *declared = map_get_text(&declarations->by_name, symbol);
    bool is_overloaded = !declared && name.language == NAME_CXX;
    name.name = as_scanned(&arena, name.name);
    if (!declared)
        declared = map_get_text(&declarations->by_name, name.name);
    if (!declared && declarations->typedefs.library && declarations->sources.headers.count &&
        name.language == NAME_CXX && is_of_standard_library(name.name))
        *miss = MISS_STANDARD;
    if (!declared && strchr(name.name, '<') &&
        map_get_text(&declarations->by_name, without_arguments(&arena, name.name)))
        *miss = MISS_TEMPLATE;
    struct mangled_function mangled;
    if (!declared ||
        (is_overloaded && !mangled_read(declarations->mangled_names, symbol, &mangled)))
        return NULL;

    const struct signature *best = NULL;
    enum match best_match = MATCH_NONE;
    *miss = MISS_OTHER_PARAMETERS;
    for (; declared && best_match != MATCH_EXACT; declared = declared->next) {
        if (!signature_of(declarations, declared)) {
            *miss = declared->scanned->is_template ? *miss : MISS_NO_TYPE;
            continue;
        }
        enum match match =
            is_overloaded ? match_overload(declarations, declared, symbol, &mangled) : MATCH_EXACT;
        // A prototype that differs in spelling alone wins over a header.
        if (match > best_match &&
            (best_match != MATCH_ALIKE || declared->signature->source == SOURCE_PROTOTYPE)) {
            best = declared->signature;
            best_match = match;
        }
    }
    return best;
}

static bool has_record(const struct type *type)
{
    while (type && !type_is_record(type))
        type = type->target;
    return type;
}

static bool has_records(const struct signature *signature)
{
    for (size_t i = 0; i < signature->parameter_count; i++)
        if (has_record(signature->parameters[i].type))
            return true;
    return has_record(signature->result);
}

const struct signature *declarations_find_function(struct declarations *declarations,
                                                   const char *symbol, enum declaration_miss *miss)
{
    *miss = MISS_NONE;
    // Even where another library's declarations answer, a prototype counts as used.
    const struct signature *signature =
        declarations->first ? find_function(declarations->first, symbol, miss) : NULL;
    if (declarations->info) {
        *miss = MISS_NONE;
        signature = find_function(declarations, symbol, miss);
    } else if (signature ? has_records(signature) : *miss == MISS_OTHER_PARAMETERS) {
        *miss = MISS_OTHER_LIBRARY;
        return NULL;
    }
    *miss = signature ? MISS_NONE : *miss;
    return signature;
}

const char *declarations_explain(enum declaration_miss miss)
{
    static const char *const sentences[MISS_COUNT] = {
        [MISS_OTHER_PARAMETERS] = "no declaration of that name has the parameters that its symbol "
                                  "has; give the header and the -D options that it was built with",
        [MISS_TEMPLATE] = "it is declared as a template; install its debug information",
        [MISS_STANDARD] = "graft does not read the standard library's declarations; give a "
                          "--prototype, or install the debug information",
        [MISS_NO_TYPE] = "the compiler cannot name the declared type, as with a result that is "
                         "`auto`; give a --prototype",
        [MISS_OTHER_LIBRARY] = "it was built with another C++ standard library, with which the "
                               "declarations do not compile; install that, and clang++ for libc++",
    };
    return sentences[miss];
}

void declarations_list_unused(const struct declarations *declarations, struct strings *names)
{
    for (size_t i = 0; i < declarations->typedefs.prototype_count; i++) {
        const char *name = declarations->typedefs.functions.items[i].name;
        const struct declared *declared = map_get_text(&declarations->by_name, name);
        while (declared && declared->number != i)
            declared = declared->next;
        if (declared && !declared->signature)
            vec_push(names, name);
    }
}
