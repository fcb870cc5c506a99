#include "cli/list_output.h"

#include "views/text.h"

#include <ctype.h>
#include <inttypes.h>

static void put_text(struct strbuf *line, const char *key, const char *text)
{
    strbuf_format(line, ", \"%s\": ", key);
    text_add_json(line, text);
}

static void put_flag(struct strbuf *line, const char *key, bool flag)
{
    strbuf_format(line, ", \"%s\": %s", key, flag ? "true" : "false");
}

// Starts a row with what every kind has.
static struct strbuf *start_json(const struct list_output *output, const char *key,
                                 const char *name, uint64_t address)
{
    struct strbuf *line = &output->out->text;
    strbuf_format(line, "{\"%s\": ", key);
    text_add_json(line, name);
    put_text(line, "object", output->object->name);
    strbuf_format(line, ", \"address\": \"0x%" PRIx64 "\"", address);
    return line;
}

static void put_refusal(struct strbuf *line, const char *refusal)
{
    put_flag(line, "traceable", !refusal);
    put_text(line, "reason", refusal);
}

static void end_json(const struct list_output *output)
{
    strbuf_add(&output->out->text, "}\n");
    output_drain(output->out);
}

static void add_remark(struct strbuf *remarks, const char *heading, const char *remark)
{
    if (remark)
        strbuf_format(remarks, "%s%s%s", remarks->length ? "; " : "  # ", heading, remark);
}

static void end_line(const struct list_output *output, const char *text,
                     const struct strbuf *remarks, bool is_alert)
{
    struct output *out = output->out;
    text_add(&out->text, text, TEXT_PLAIN);
    output_color(out, &out->text, is_alert ? COLOR_ALERT : COLOR_DIM);
    text_add(&out->text, strbuf_text(remarks), TEXT_PLAIN);
    output_color(out, &out->text, COLOR_NONE);
    strbuf_add_char(&out->text, '\n');
    output_drain(out);
}

static void print_heading(struct list_output *output, const char *what, size_t count,
                          size_t refused)
{
    output->row_count += count;
    if (!count || output->is_json)
        return;
    text_add(&output->out->text, output->object->path, TEXT_PLAIN);
    strbuf_format(&output->out->text, ": %s %s%s, %s traceable\n", text_count(count).bytes, what,
                  count == 1 ? "" : "s", text_count(count - refused).bytes);
}

static void print_function_json(const struct list_output *output,
                                const struct listed_function *function)
{
    static const char *const ways[] = {
        [RETURNS_NONE] = "none", [RETURNS_EXITS] = "exits", [RETURNS_THUNK] = "thunk"};
    struct strbuf *line = start_json(output, "function", function->name, function->address);
    strbuf_format(line, ", \"size\": %" PRIu64, function->size);
    put_text(line, "symbol", function->symbol);
    put_text(line, "signature", function->signature);
    put_text(line, "source", function->signature_source);
    put_flag(line, "guessed", function->is_guessed);
    put_refusal(line, function->refusal);
    put_flag(line, "entry_only", !function->refusal && function->returns == RETURNS_NONE);
    put_text(line, "returns", ways[function->returns]);
    put_flag(line, "ifunc", function->is_implementation);
    strbuf_add(line, ", \"aliases\": ");
    text_add_json_list(line, function->aliases.items, function->aliases.count, SIZE_MAX);
    if (function->folded_count) {
        strbuf_add(line, ", \"folded_with\": ");
        text_add_json_list(line, function->folded_with.items, function->folded_with.count,
                           SIZE_MAX);
        strbuf_format(line, ", \"folded_count\": %zu", function->folded_count);
    }
    if (function->thunk)
        put_text(line, "thunk", function->thunk);
    end_json(output);
}

static void add_names(struct strbuf *remarks, const char *heading, const struct strings *names,
                      size_t count)
{
    vec_each (name, names) {
        if (name == names->items)
            add_remark(remarks, heading, *name);
        else
            strbuf_format(remarks, ", %s", *name);
    }
    if (count > names->count)
        strbuf_format(remarks, " and %zu more", count - names->count);
}

static void print_function(const struct list_output *output, const struct listed_function *function)
{
    scoped_strbuf remarks = {0};
    add_remark(&remarks, "not traceable: ", function->refusal);
    add_remark(&remarks, "", function->signature_source);
    add_remark(&remarks, "", function->is_guessed ? "guessed" : NULL);
    add_remark(&remarks, function->returns ? "returns by the thunk: " : "entry only: ",
               function->refusal ? NULL : function->obstacle);
    add_remark(&remarks, "", function->is_implementation ? "an IFUNC's implementation" : NULL);
    add_remark(&remarks, "a copy in the thunk ", function->thunk);
    add_names(&remarks, "also ", &function->aliases, function->aliases.count);
    add_names(&remarks, "folded with ", &function->folded_with, function->folded_count);
    strbuf_format(&output->out->text, "  %#10" PRIx64 " %6" PRIu64 "  ", function->address,
                  function->size);
    end_line(output, function->signature ? function->signature : function->name, &remarks,
             function->refusal);
}

void list_output_functions(struct list_output *output, const struct listed_functions *rows)
{
    size_t refused = 0;
    vec_each (function, rows)
        refused += function->refusal != NULL;
    print_heading(output, "function", rows->count, refused);
    vec_each (function, rows)
        (output->is_json ? print_function_json : print_function)(output, function);
}

static void print_site_json(const struct list_output *output, const struct listed_site *site)
{
    scoped_free char *name = xformat("%s:%s", site->provider, site->name);
    struct strbuf *line = start_json(output, "name", name, site->address);
    put_text(line, "provider", site->provider);
    put_text(line, "probe", site->name);
    put_text(line, "place", site->place);
    put_text(line, "signature", site->signature);
    put_text(line, "operands", site->operands);
    put_flag(line, "semaphore", site->semaphore);
    put_refusal(line, site->refusal);
    end_json(output);
}

static void print_site(const struct list_output *output, const struct listed_site *site)
{
    scoped_strbuf remarks = {0};
    add_remark(&remarks, "not traceable: ", site->refusal);
    add_remark(&remarks, "at ", isdigit((unsigned char)*site->place) ? NULL : site->place);
    add_remark(&remarks, "", site->semaphore ? "has a semaphore" : NULL);
    scoped_free char *text = xformat("  %#10" PRIx64 "  %s:%s%s", site->address, site->provider,
                                     site->name, site->signature);
    end_line(output, text, &remarks, site->refusal);
}

void list_output_sites(struct list_output *output, const struct listed_sites *rows)
{
    size_t refused = 0;
    vec_each (site, rows)
        refused += site->refusal != NULL;
    print_heading(output, "SDT site", rows->count, refused);
    vec_each (site, rows)
        (output->is_json ? print_site_json : print_site)(output, site);
}

static void print_variable_json(const struct list_output *output,
                                const struct listed_variable *variable)
{
    struct strbuf *line = start_json(output, "name", variable->name, variable->address);
    put_text(line, "place", variable->place);
    put_text(line, "type", variable->type);
    put_flag(line, "available", variable->is_available);
    end_json(output);
}

static void print_variable(const struct list_output *output, const struct listed_variable *variable,
                           bool is_first)
{
    scoped_strbuf remarks = {0};
    if (is_first) {
        scoped_free char *heading = xformat("%s in %s, at %#" PRIx64 ":", variable->place,
                                            output->object->name, variable->address);
        add_remark(&remarks, "", variable->name ? NULL : "no parameters or locals are known here");
        end_line(output, heading, &remarks, false);
    }
    if (!variable->name)
        return;
    add_remark(&remarks, "", variable->is_available ? NULL : "unavailable");
    strbuf_add(&output->out->text, "  ");
    end_line(output, variable->declaration, &remarks, false);
}

void list_output_variables(struct list_output *output, const struct listed_variables *rows)
{
    output->row_count += rows->count;
    vec_each (variable, rows) {
        if (!output->is_json)
            print_variable(output, variable,
                           variable == rows->items || variable[-1].address != variable->address);
        else if (variable->name)
            print_variable_json(output, variable);
    }
}
