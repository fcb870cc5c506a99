#include "shim/glue.h"

#include "base/file.h"
#include "plan/request.h"
#include "shim/spell.h"

#include <string.h>

enum { MAX_SOURCE_BYTES = 16 << 20 };

bool glue_is_needed(const struct shim *shim)
{
    vec_each (mapping, &shim->mappings)
        if (mapping->is_used)
            return true;
    return false;
}

bool glue_is_cxx(const struct shim *shim)
{
    const char *path = shim->options.formatters_path, *suffix = path ? strrchr(path, '.') : NULL;
    return !suffix || strcmp(suffix, ".c") != 0;
}

static void add_line_mark(struct strbuf *out, size_t line, const char *path)
{
    strbuf_format(out, "#line %zu ", line);
    spell_string(out, path);
    strbuf_add_char(out, '\n');
}

static struct error *add_source(const struct shim *shim, struct strbuf *out)
{
    const char *path = shim->options.formatters_path;
    if (!path) {
        vec_each (header, &shim->request->declarations.headers) {
            scoped_free char *found = realpath(*header, NULL);
            strbuf_format(out, found ? "#include \"%s\"\n" : "#include <%s>\n", found ?: *header);
        }
        return NULL;
    }
    scoped_strbuf source = {0};
    TRY(file_read(path, MAX_SOURCE_BYTES, &source));
    const char *text = strbuf_text(&source), *mark = "\xef\xbb\xbf";
    add_line_mark(out, 1, path);
    strbuf_format(out, "%s\n\n", text + (strncmp(text, mark, strlen(mark)) ? 0 : strlen(mark)));
    return NULL;
}

static struct error *add_mapping(const struct shim *shim, const struct formatter_mapping *mapping,
                                 struct strbuf *out)
{
    const char *path = shim->options.types_path;
    if (mapping_is_ostream(mapping) && !glue_is_cxx(shim))
        return error_hint(error_new("%s:%zu: ostream needs C++, and %s is C", path, mapping->line,
                                    shim->options.formatters_path),
                          "name a C function, or give --formatters a .cpp file");
    // C wants the word "struct", which people leave out.
    const char *tag =
        !glue_is_cxx(shim) && !strchr(mapping->type, ' ') ? mapping->matched->tag : NULL;
    add_line_mark(out, mapping->line, path);
    strbuf_format(out, "typedef __typeof__(%s%s%s) graft_type_%zu; ", tag ?: "", tag ? " " : "",
                  mapping->type, mapping->line);
    if (glue_is_cxx(shim))
        strbuf_format(out, "GRAFT_SIZE(graft_shim_size_%zu, graft_type_%zu) ", mapping->line,
                      mapping->line);
    if (mapping_is_ostream(mapping))
        strbuf_format(out, "GRAFT_FORMAT_OSTREAM(graft_shim_format_%zu, graft_type_%zu)\n",
                      mapping->line, mapping->line);
    else
        strbuf_format(out, "GRAFT_FORMAT_WITH(graft_shim_format_%zu, graft_type_%zu, %s)\n",
                      mapping->line, mapping->line, mapping->formatter);
    return NULL;
}

struct error *glue_write(const struct shim *shim, struct strbuf *out)
{
    TRY(add_source(shim, out));
    add_line_mark(out, 1, "<graft>");
    strbuf_add(out, "#include \"shim/runtime/formatters.h\"\n");
    vec_each (symbol, &shim->borrowed_data) {
        scoped_strbuf directive = {0};
        strbuf_add(&directive, ".weak ");
        spell_quoted(&directive, *symbol);
        strbuf_add(out, "__asm__(");
        spell_string(out, directive.bytes);
        strbuf_add(out, ");\n");
    }
    vec_each (mapping, &shim->mappings)
        if (mapping->is_used)
            TRY(add_mapping(shim, mapping, out));
    return NULL;
}

static void add_option(struct strbuf *out, const char *option, const char *value)
{
    strbuf_format(out, "%s ", option);
    spell_quoted(out, value);
    strbuf_add_char(out, '\n');
}

static void add_folder(struct strbuf *out, const char *option, const char *folder)
{
    scoped_free char *found = realpath(folder, NULL);
    if (found)
        add_option(out, option, found);
}

void glue_write_options(const struct shim *shim, struct strbuf *out)
{
    const char *path = shim->options.formatters_path, *slash = path ? strrchr(path, '/') : NULL;
    scoped_free char *beside = xformat("%.*s.", slash ? (int)(slash - path) + 1 : 0, path ?: "");
    add_folder(out, "-iquote", beside);
    vec_each (folder, &shim->request->declarations.include_dirs)
        add_folder(out, "-I", *folder);
    vec_each (definition, &shim->request->declarations.definitions)
        add_option(out, "-D", *definition);
}

const struct formatter_mapping *glue_find_blamed(const struct shim *shim, const char *complaints)
{
    const struct formatter_mapping *blamed = NULL;
    const char *earliest = NULL;
    vec_each (mapping, &shim->mappings) {
        scoped_free char *place = xformat("%s:%zu:", shim->options.types_path, mapping->line);
        scoped_free char *missing = xformat("undefined reference to `%s", mapping->formatter);
        const char *at = strstr(complaints, place) ?: strstr(complaints, missing);
        if (at && (!earliest || at < earliest)) {
            earliest = at;
            blamed = mapping;
        }
    }
    return blamed;
}
