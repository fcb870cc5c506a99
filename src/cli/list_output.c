#include "cli/list_output.h"

#include "base/strbuf.h"
#include "base/utf8.h"

#include <ctype.h>
#include <inttypes.h>
#include <json-c/json.h>
#include <stdio.h>
#include <string.h>

// Names come from a file, which may hold anything.
static void add_harmless(struct strbuf *line, const char *text)
{
    for (size_t left = strlen(text), size; left; text += size, left -= size) {
        uint32_t code;
        size = utf8_decode(text, left, &code);
        if (size && !utf8_is_control(code)) {
            strbuf_add_bytes(line, text, size);
        } else {
            strbuf_format(line, "\\x%02x", (unsigned char)*text);
            size = 1;
        }
    }
}

static PRINTF_LIKE(1) void print_line(const char *format, ...)
{
    scoped_strbuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vformat(&text, format, arguments);
    va_end(arguments);
    scoped_strbuf line = {0};
    add_harmless(&line, strbuf_text(&text));
    puts(strbuf_text(&line));
}

static json_object *new_text(const char *text)
{
    if (!text)
        return NULL;
    scoped_strbuf harmless = {0};
    add_harmless(&harmless, text);
    return json_object_new_string(strbuf_text(&harmless));
}

static void put(json_object *row, const char *key, json_object *value)
{
    json_object_object_add_ex(row, key, value,
                              JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT);
}

static void put_text(json_object *row, const char *key, const char *text)
{
    put(row, key, new_text(text));
}

static void put_address(json_object *row, const char *key, uint64_t address)
{
    scoped_free char *text = xformat("0x%" PRIx64, address);
    put_text(row, key, text);
}

static void put_refusal(json_object *row, const char *refusal)
{
    put(row, "traceable", json_object_new_boolean(!refusal));
    put_text(row, "reason", refusal);
}

static void print_json(json_object *row)
{
    puts(json_object_to_json_string_ext(row, JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(row);
}

static void print_function_json(const struct list_output *output,
                                const struct listed_function *function)
{
    json_object *row = json_object_new_object(), *aliases = json_object_new_array();
    put_text(row, "function", function->name);
    put_text(row, "symbol", function->symbol);
    put_text(row, "object", output->object->name);
    put_address(row, "address", function->address);
    put(row, "size", json_object_new_uint64(function->size));
    put_text(row, "signature", function->signature);
    put_refusal(row, function->refusal);
    put_text(row, "source", function->signature_source);
    put(row, "guessed", json_object_new_boolean(function->is_guessed));
    put(row, "entry_only", json_object_new_boolean(function->is_entry_only));
    put(row, "ifunc", json_object_new_boolean(function->is_implementation));
    vec_each (alias, &function->aliases)
        json_object_array_add(aliases, new_text(*alias));
    put(row, "aliases", aliases);
    print_json(row);
}

static void add_remark(struct strbuf *remarks, const char *heading, const char *remark)
{
    if (remark)
        strbuf_format(remarks, "%s%s%s", remarks->length ? "; " : "  # ", heading, remark);
}

static void print_function(const struct listed_function *function)
{
    scoped_strbuf remarks = {0};
    add_remark(&remarks, "not traceable: ", function->refusal);
    add_remark(&remarks, "", function->signature_source);
    add_remark(&remarks, "", function->is_guessed ? "guessed" : NULL);
    add_remark(&remarks, "", function->is_entry_only ? "entry only" : NULL);
    add_remark(&remarks, "", function->is_implementation ? "an IFUNC's implementation" : NULL);
    vec_each (alias, &function->aliases) {
        if (alias == function->aliases.items)
            add_remark(&remarks, "also ", *alias);
        else
            strbuf_format(&remarks, ", %s", *alias);
    }
    print_line("  %#10" PRIx64 " %6" PRIu64 "  %s%s", function->address, function->size,
               function->signature ? function->signature : function->name, strbuf_text(&remarks));
}

static void print_heading(struct list_output *output, const char *what, size_t count,
                          size_t refused)
{
    if (count && !output->is_json)
        print_line("%s: %zu %s%s, %zu traceable", output->object->path, count, what,
                   count == 1 ? "" : "s", count - refused);
    output->row_count += count;
}

void list_output_functions(struct list_output *output, const struct listed_functions *rows)
{
    size_t refused = 0;
    vec_each (function, rows)
        refused += function->refusal != NULL;
    print_heading(output, "function", rows->count, refused);
    vec_each (function, rows) {
        if (output->is_json)
            print_function_json(output, function);
        else
            print_function(function);
    }
}

static void print_site_json(const struct list_output *output, const struct listed_site *site)
{
    json_object *row = json_object_new_object();
    scoped_free char *name = xformat("%s:%s", site->provider, site->name);
    put_text(row, "name", name);
    put_text(row, "provider", site->provider);
    put_text(row, "probe", site->name);
    put_text(row, "object", output->object->name);
    put_address(row, "address", site->address);
    put_text(row, "place", site->place);
    put_text(row, "signature", site->signature);
    put_text(row, "operands", site->operands);
    if (site->semaphore)
        put_address(row, "semaphore", site->semaphore);
    else
        put(row, "semaphore", NULL);
    put_refusal(row, site->refusal);
    print_json(row);
}

void list_output_sites(struct list_output *output, const struct listed_sites *rows)
{
    size_t refused = 0;
    vec_each (site, rows)
        refused += site->refusal != NULL;
    print_heading(output, "SDT site", rows->count, refused);
    vec_each (site, rows) {
        if (output->is_json) {
            print_site_json(output, site);
            continue;
        }
        scoped_strbuf remarks = {0};
        add_remark(&remarks, "not traceable: ", site->refusal);
        add_remark(&remarks, "at ", isdigit((unsigned char)*site->place) ? NULL : site->place);
        add_remark(&remarks, "", site->semaphore ? "has a semaphore" : NULL);
        print_line("  %#10" PRIx64 "  %s:%s%s%s", site->address, site->provider, site->name,
                   site->signature, strbuf_text(&remarks));
    }
}

static void print_variable_json(const struct list_output *output,
                                const struct listed_variable *variable)
{
    json_object *row = json_object_new_object();
    put_text(row, "name", variable->name);
    put_text(row, "type", variable->type);
    put(row, "available", json_object_new_boolean(variable->is_available));
    put_text(row, "object", output->object->name);
    put_address(row, "address", variable->address);
    put_text(row, "place", variable->place);
    print_json(row);
}

void list_output_variables(struct list_output *output, const struct listed_variables *rows)
{
    output->row_count += rows->count;
    vec_each (variable, rows) {
        if (output->is_json) {
            if (variable->name)
                print_variable_json(output, variable);
            continue;
        }
        if (variable == rows->items || variable[-1].address != variable->address)
            print_line("%s in %s, at %#" PRIx64 ":", variable->place, output->object->name,
                       variable->address);
        if (variable->name)
            print_line("  %s%s", variable->declaration,
                       variable->is_available ? "" : "  # unavailable");
        else
            print_line("  # no parameters or locals are known here");
    }
}
