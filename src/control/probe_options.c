#include "control/probe_options.h"

#include "abi/value.h"
#include "expr/syntax.h"
#include "plan/request.h"

#include <string.h>

static struct error *add_selector(struct request *request, enum selector_kind kind,
                                  const char *value)
{
    request_add(request, kind, value);
    return NULL;
}

static struct error *add_text(struct request *request, struct strings *list, const char *value)
{
    request_push(request, list, value);
    return NULL;
}

static struct error *add_function(void *request, const char *value)
{
    // To strace and ltrace, -f is a flag.
    if (*value == '-')
        return error_hint(error_usage("'%s' is no function", value),
                          "-f takes a PATTERN; children are followed unless --no-follow is given");
    return add_selector(request, SELECTOR_FUNCTION, value);
}

static struct error *add_trigger(void *request, const char *value)
{
    request_add(request, SELECTOR_FUNCTION, value)->is_trigger = true;
    return NULL;
}

static struct error *add_whitelist(void *request, const char *value)
{
    return add_selector(request, SELECTOR_WHITELIST, value);
}

static struct error *add_libcalls(void *request, const char *value)
{
    (void)value;
    return add_selector(request, SELECTOR_LIBCALLS, "libcalls");
}

static struct error *add_caller(void *request, const char *value)
{
    return add_text(request, &request_current_settings(request)->callers, value);
}

static struct error *add_source(void *request, const char *value)
{
    return add_selector(request, SELECTOR_SOURCE, value);
}

static struct error *add_instruction(void *request, const char *value)
{
    return add_selector(request, SELECTOR_INSTRUCTION, value);
}

static struct error *add_sdt(void *request, const char *value)
{
    return add_selector(request, SELECTOR_SDT, value);
}

static struct error *find_span_start(struct request *request, struct selector **start)
{
    *start = request->selectors.count ? vec_last(&request->selectors) : NULL;
    if (*start && ((*start)->kind == SELECTOR_INSTRUCTION || (*start)->kind == SELECTOR_SDT))
        return NULL;
    if (*start && (*start)->is_trigger)
        return error_hint(error_usage("--snapshot-on can name a span, but starts none"),
                          "give the span first: --sdt START --until END --snapshot-on START");
    return error_hint(error_usage("this must follow the --probe or --sdt at which the span starts"),
                      "for example: --probe submit --until finish --key job");
}

static struct error *set_until(void *request, const char *value)
{
    struct selector *start;
    TRY(find_span_start(request, &start));
    if (start->until)
        return error_hint(
            error_usage("the span of '%s' ends at '%s' already", start->text, start->until),
            "a glob names several ends; for a second span, give the start again");
    start->until = arena_strdup(&((struct request *)request)->texts, value);
    return NULL;
}

static struct error *add_key(void *request, const char *value)
{
    struct selector *start;
    TRY(find_span_start(request, &start));
    if (start->keys.count == 2)
        return error_usage("a span takes one key for both ends, or one for each");
    return add_text(request, &start->keys, value);
}

static struct error *add_exclude(void *request, const char *value)
{
    return add_text(request, &((struct request *)request)->excludes, value);
}

static struct error *add_under(void *request, const char *value)
{
    return add_text(request, &((struct request *)request)->scopes[SCOPE_UNDER].texts, value);
}

static struct error *add_pruned(void *request, const char *value)
{
    return add_text(request, &((struct request *)request)->scopes[SCOPE_PRUNE].texts, value);
}

static struct error *add_prototype(void *request, const char *value)
{
    return add_text(request, &((struct request *)request)->declarations.prototypes, value);
}

static struct error *add_header(void *request, const char *value)
{
    return add_text(request, &((struct request *)request)->declarations.headers, value);
}

static struct error *add_include_folder(void *request, const char *value)
{
    return add_text(request, &((struct request *)request)->declarations.include_dirs, value);
}

static struct error *add_define(void *request, const char *value)
{
    return add_text(request, &((struct request *)request)->declarations.definitions, value);
}

static struct error *add_field(void *request, const char *value)
{
    return add_text(request, &request_current_settings(request)->fields, value);
}

static struct error *add_return_field(void *request, const char *value)
{
    return add_text(request, &request_current_settings(request)->return_fields, value);
}

static struct error *add_context(void *request, const char *value)
{
    return add_text(request, &request_current_settings(request)->contexts, value);
}

static struct error *add_filter(void *request, const char *value)
{
    return add_text(request, &request_current_settings(request)->filters, value);
}

static struct error *keep_failed(void *request, const char *value)
{
    (void)value;
    return add_filter(request, FAILED_FILTER);
}

static struct error *set_args(void *request, const char *value)
{
    static const char *const names[] = {[ARGS_NONE] = "none",
                                        [ARGS_VALUES] = "values",
                                        [ARGS_FULL] = "full",
                                        [ARGS_INOUT] = "inout"};
    for (enum args_choice choice = ARGS_NONE; choice <= ARGS_INOUT; choice++) {
        if (strcmp(value, names[choice]) == 0) {
            request_current_settings(request)->args = choice;
            return NULL;
        }
    }
    return error_usage("'%s' is not one of none, values, full and inout", value);
}

static struct error *set_slower_than(void *request, const char *value)
{
    return options_duration(value, &request_current_settings(request)->slower_than_ns);
}

static struct error *set_inlined(void *request, const char *value)
{
    (void)value;
    request_current_settings(request)->takes_inlined = true;
    return NULL;
}

static struct error *set_count(const char *value, uint32_t most, uint32_t *count)
{
    uint64_t number;
    TRY(options_number(value, 1, most, &number));
    *count = (uint32_t)number;
    return NULL;
}

static struct error *set_depth(void *request, const char *value)
{
    return set_count(value, INT32_MAX, &request_current_settings(request)->max_depth);
}

static struct error *set_max_string(void *request, const char *value)
{
    return set_count(value, MAX_PAYLOAD_BYTES, &request_current_settings(request)->max_string);
}

// The type options come last, so that they are a group of their own too.
enum { TYPE_ROWS = 4 };

static const struct option_row rows[] = {
    {"function", 'f', "[OBJECT:]PATTERN", "Trace calls: a name, a glob or an address", add_function,
     0},
    {"functions-from", 0, "FILE", "Trace the functions in a list or nm's output; - is stdin",
     add_whitelist, 0},
    {"source", 0, "[OBJECT:]GLOB", "Trace the functions defined in these source files", add_source,
     0},
    {"libcalls", 0, NULL, "Trace every call that the executable makes into a library", add_libcalls,
     0},
    {"exclude", 'x', "[OBJECT:]PATTERN", "Leave out these functions", add_exclude, 0},
    {"under", 0, "[OBJECT:]PATTERN", "Trace only inside calls of these functions, and those calls",
     add_under, 0},
    {"prune", 0, "[OBJECT:]PATTERN", "Leave out these functions, with all that they call",
     add_pruned, 0},
    {"probe", 0, "[OBJECT:]PLACE", "Trace an instruction: ADDRESS, SYMBOL[+OFFSET] or FILE:LINE",
     add_instruction, 0},
    {"sdt", 0, "[OBJECT:]PROVIDER:NAME", "Trace a sys/sdt.h probe; globs are allowed", add_sdt, 0},
    {"until", 0, "PLACE", "Time a span from the --probe or --sdt before it to this one", set_until,
     0},
    {"key", 0, "EXPR", "Pair that span's ends by this value, across threads", add_key, 0},
    {"snapshot-on", 0, "[OBJECT:]PATTERN",
     "Write the flight recorder when such a call returns, if --slower-than and --filter hold",
     add_trigger, 0},
    {"args", 0, "none|values|full|inout",
     "No arguments; no pointers; all (default); and at the return", set_args, 0},
    {"inlined", 0, NULL, "Also record the entries of inlined copies", set_inlined, 0},
    {"field", 0, "NAME=EXPR", "Record one more value, such as len=req->buf.len", add_field, 0},
    {"return-field", 0, "NAME=EXPR", "Record one more value at the return", add_return_field, 0},
    {"context", 0, "TYPE", "Record regs, reg:NAME, TYPE:NAME:ADDR, backtrace, caller, vtid...",
     add_context, 0},
    {"filter", 0, "EXPR", "Keep only events for which this holds, in LTTng's filter language",
     add_filter, 0},
    {"called-from", 0, "OBJECT", "Keep only calls that this executable or library makes",
     add_caller, 0},
    {"failed", 0, NULL, "Keep only the calls of libc or Go that failed", keep_failed, 0},
    {"slower-than", 0, "DURATION", "Keep only calls that take longer", set_slower_than, 0},
    {"depth", 0, "N", "Keep only calls nested at most N deep", set_depth, 0},
    {"max-string", 0, "N", "Cut strings after N bytes", set_max_string, 0},
    {"prototype", 0, "DECLARATION", "Take a function's types from this C declaration",
     add_prototype, 0},
    {"header", 0, "FILE", "Take types from the declarations in a header", add_header, 0},
    {"include-dir", 'I', "DIR", "Look for headers here too", add_include_folder, 0},
    {"define", 'D', "NAME[=VALUE]", "Define a macro for the headers", add_define, 0},
    {0},
};

const struct option_group probe_options = {
    "What to trace (--args to --max-string apply to the probe before them or, given first, to all)",
    rows};
const struct option_group probe_type_options = {"Types", rows + COUNT_OF(rows) - 1 - TYPE_ROWS};
