#include "shim/symbols.h"

#include "arch/shim_code.h"
#include "base/map.h"
#include "shim/runtime.h"
#include "shim/spell.h"

#include <ctype.h>
#include <string.h>

static void add_entry_point(const struct export *export, size_t index, struct strbuf *out)
{
    const char *sign = !export->version ? "" : export->is_old_version ? "@" : "@@";
    scoped_free char *full = xformat("%s%s%s", export->symbol, sign, export->version ?: "");
    scoped_strbuf name = {0};
    spell_quoted(&name, full);
    strbuf_format(out, "\n    .globl %s\n    .type %s, @function\n", name.bytes, name.bytes);
    if (export->is_private)
        strbuf_format(out, "    .hidden %s\n", name.bytes);
    strbuf_format(out, "    .set %s, .\n", name.bytes);
    shim_code_add_entry_point(out, index);
}

void symbols_write_entry_points(const struct shim *shim, struct strbuf *out)
{
    strbuf_add(out, "/* Each entry point passes on its row of graft_shim_functions, in plan.c. */\n"
                    "    .text\n"
                    "    .balign 64\n"
                    "    .globl graft_shim_entry_points\n"
                    "    .hidden graft_shim_entry_points\n"
                    "graft_shim_entry_points:\n"
                    "    .cfi_startproc\n");
    for (size_t i = 0; i < shim->exports.count; i++)
        add_entry_point(&shim->exports.items[i], i, out);
    strbuf_add(out, "    .cfi_endproc\n\n"
                    "    .section .data.rel.ro, \"aw\"\n"
                    "    .balign 8\n"
                    "    .globl graft_shim_borrowed\n"
                    "    .hidden graft_shim_borrowed\n"
                    "graft_shim_borrowed:\n");
    vec_each (symbol, &shim->borrowed_data) {
        scoped_strbuf name = {0};
        spell_quoted(&name, *symbol);
        strbuf_format(out, "    .weak %s\n    .quad %s\n", name.bytes, name.bytes);
    }
    strbuf_add(out, "    .quad graft_shim_plan\n\n    .section .note.GNU-stack, \"\", @progbits\n");
}

void symbols_write_versions(const struct shim *shim, struct strbuf *out)
{
    scoped_map versions = {0};
    vec_each (export, &shim->exports) {
        if (export->version && !map_get_text(&versions, export->version)) {
            map_put_text(&versions, export->version, out);
            strbuf_format(out, "%s {};\n", export->version);
        }
    }
    // The formatters' functions must not stand in for anything.
    strbuf_format(out, "%s{\n  local:\n    graft_shim_*;\n", versions.count ? "GRAFT_SHIM " : "");
    vec_each (symbol, &shim->formatter_functions)
        if (!strchr(*symbol, '"'))
            strbuf_format(out, "    \"%s\";\n", *symbol);
    strbuf_add(out, "};\n");
}

// What a header declares at the start of a line: a word before `(`, or before `;` after "extern".
static void list_declared(const char *header, struct map *names)
{
    for (const char *line = header; *line; line = strchrnul(line, '\n'), line += *line != '\0') {
        const char *end = line + strcspn(line, "(;\n"), *start = end;
        if (!islower((unsigned char)*line) || *end == '\n' ||
            (*end == ';' && strncmp(line, "extern", strlen("extern")) != 0))
            continue;
        while (start > line && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
            start--;
        if (start < end && *start != '_')
            map_put_bytes(names, start, (size_t)(end - start), names);
    }
}

void symbols_write_renamings(const struct shim *shim, struct strbuf *out)
{
    scoped_map own = {0};
    for (const struct runtime_file *file = runtime_files; file->path; file++)
        if (strstr(file->path, ".h"))
            list_declared(file->text, &own);
    strbuf_add(out, "// The shim's own functions that have the name of one of the library's.\n");
    vec_each (export, &shim->exports)
        if (map_get_text(&own, export->symbol))
            strbuf_format(out, "#define %s graft_shim_own_%s\n", export->symbol, export->symbol);
}

struct error *symbols_check(const struct shim *shim, const char *path)
{
    scoped(image) built = NULL;
    TRY(image_open(path, &built));
    scoped_map defined = {0};
    size_t count;
    const struct symbol *symbols = image_own_symbols(built, &count);
    for (size_t i = 0; i < count; i++)
        if (symbols[i].is_dynamic)
            map_put_text(&defined, symbols[i].name, built);
    vec_each (export, &shim->exports) {
        if (!export->is_private && !map_get_text(&defined, export->symbol))
            return error_hint(error_new("the compiler did not keep the name '%s'", export->symbol),
                              "build with CC=gcc, or leave it out with -x");
    }
    return NULL;
}
