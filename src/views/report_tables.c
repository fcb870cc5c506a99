#include "views/report_tables.h"

#include "views/groups.h"
#include "views/text.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_TREE_INDENT = 64 };

#define COLUMN(key, title) ((struct column){key, title})

// CSV has a heading even with no rows. These dummies supply its columns.
static const struct traced no_function = {.subject = &(const struct subject){.name = ""}};

static bool needs_bare_heading(struct table *table, size_t count)
{
    return table->is_heading = table->format == TABLE_CSV && !count;
}

static void add_names(struct table *table, const struct traced *traced)
{
    const struct subject *subject = traced->subject;
    table_text(table, COLUMN(traced->kind == EVENT_ENTRY ? "function" : "name", NULL),
               subject->name, NULL);
    table_text(table, COLUMN("object", NULL), subject->object, NULL);
    table_text(table, COLUMN("symbol", NULL), subject->symbol, NULL);
}

static void add_aliases(struct table *table, const struct subject *subject)
{
    scoped_strbuf list = {0};
    text_add_json_list(&list, subject->aliases, subject->alias_count, SIZE_MAX);
    table_text(table, COLUMN("aliases", NULL), NULL, list.bytes);
    if (!subject->folded_count)
        return;
    strbuf_truncate(&list, 0);
    text_add_json_list(&list, subject->folded_with, subject->folded_count, MOST_FOLDED_NAMES);
    table_text(table, COLUMN("folded_with", NULL), NULL, list.bytes);
    table_count(table, COLUMN("folded_count", NULL), subject->folded_count);
}

static void add_json_keys(struct table *table, const struct grouping *grouping,
                          const struct profile_row *row)
{
    scoped_strbuf values = {0}, symbols = {0};
    for (size_t i = 0; i < grouping->keys.count; i++) {
        const struct group_key *key = row->keys.count ? &row->keys.items[i] : NULL;
        strbuf_add(&values, i ? ", " : "{");
        text_add_json(&values, grouping->keys.items[i].text);
        strbuf_format(&values, ": %s", key ? key->json : "\"" GROUPS_OTHER_VALUES "\"");
        if (!key || !key->symbol)
            continue;
        strbuf_add(&symbols, symbols.length ? ", " : "{");
        text_add_json(&symbols, grouping->keys.items[i].text);
        strbuf_add(&symbols, ": ");
        text_add_json(&symbols, key->symbol);
    }
    strbuf_add_char(&values, '}');
    table_text(table, COLUMN("keys", NULL), NULL, values.bytes);
    strbuf_add_char(&symbols, '}');
    if (symbols.length > 1)
        table_text(table, COLUMN("text", NULL), NULL, symbols.bytes);
    if (!row->keys.count)
        table_text(table, COLUMN("other", NULL), NULL, "true");
}

static void add_keys(struct table *table, const struct grouping *grouping,
                     const struct profile_row *row)
{
    bool is_one = grouping->keys.count == 1;
    for (size_t i = 0; i < grouping->keys.count && (is_one || table->format == TABLE_CSV); i++) {
        const struct group_key *key = row->keys.count ? &row->keys.items[i] : NULL;
        table_text(table, COLUMN(is_one ? "value" : grouping->keys.items[i].text, NULL),
                   key ? key->text : GROUPS_OTHER_VALUES, key ? key->json : NULL);
    }
    if (table->format == TABLE_JSON)
        add_json_keys(table, grouping, row);
}

static void add_measures(struct table *table, const struct grouping *grouping,
                         const struct measures *measures)
{
    if (grouping->measures[MEASURE_SUM].text) {
        scoped_strbuf number = {0};
        measures_add_sum(measures, &number);
        table_sum(table, COLUMN("sum", "Sum"), measures_describe_sum(measures).bytes, number.bytes);
        table_text(table, COLUMN("sum_guessed", NULL), measures->is_guessed ? "true" : "false",
                   measures->is_guessed ? "true" : "false");
    }
    if (grouping->measures[MEASURE_SUM].text || grouping->measures[MEASURE_HISTOGRAM].text)
        table_count(table, COLUMN("unmeasured", NULL), measures->unmeasured);
}

static void add_times(struct table *table, const struct profile_row *row)
{
    const struct histogram *durations = &row->durations;
    bool is_timed = durations->count, has_time = is_timed || row->total_ns;
    table_count(table, COLUMN("returns", NULL), row->returns);
    table_count(table, COLUMN("unwound", NULL), row->unwound);
    if (table->format == TABLE_JSON) {
        table_count(table, COLUMN("left_by_jump", NULL), row->left_by_jump);
        table_count(table, COLUMN("guessed", NULL), row->guessed);
    }
    table_duration(table, COLUMN("total_ns", "Total"), row->total_ns, has_time);
    table_duration(table, COLUMN("self_ns", "Self"), row->self_ns, has_time);
    table_duration(table, COLUMN("min_ns", NULL), durations->min_ns, is_timed);
    table_duration(table, COLUMN("p50_ns", "p50"), histogram_percentile(durations, 50), is_timed);
    table_duration(table, COLUMN("p90_ns", NULL), histogram_percentile(durations, 90), is_timed);
    table_duration(table, COLUMN("p99_ns", "p99"), histogram_percentile(durations, 99), is_timed);
    table_duration(table, COLUMN("max_ns", "Max"), durations->max_ns, is_timed);
}

static void add_label(struct table *table, const struct report_options *options,
                      const struct profile_row *row, bool names_object)
{
    static const char *const titles[] = {[EVENT_ENTRY] = "Function",
                                         [EVENT_PROBE] = "Probe",
                                         [EVENT_SYSCALL] = "System call",
                                         [EVENT_OFF_CPU] = "Off the CPU"};
    const struct subject *subject = row->traced->subject;
    scoped_strbuf label = {0};
    strbuf_add(&label, traced_label(row->traced));
    if (row->traced->has_namesake && strcmp(row->traced->full_name, subject->name) == 0)
        strbuf_format(&label, "@0x%" PRIx64, subject->address);
    const struct grouping *grouping = &options->rows->grouping;
    for (size_t i = 0; i < row->keys.count; i++) {
        const struct group_key *key = &row->keys.items[i];
        if (!key->lines)
            strbuf_format(&label, "  %s=%s", grouping->keys.items[i].text,
                          key->symbol ? key->symbol : key->text);
    }
    if (row->keys_label && !row->keys.count)
        strbuf_format(&label, "  %s", row->keys_label);
    else if (!row->keys_label && names_object && subject->object)
        strbuf_format(&label, "  [%s]", subject->object);
    if (row->measures.unmeasured)
        strbuf_format(&label, "  (%s without a value)", text_count(row->measures.unmeasured).bytes);
    if (row->unwound)
        strbuf_format(&label, "  (%s unwound)", text_count(row->unwound).bytes);
    if (row->left_by_jump)
        strbuf_format(&label, "  (%s left by a jump)", text_count(row->left_by_jump).bytes);
    if (row->guessed)
        strbuf_format(&label, "  (%s guessed)", text_count(row->guessed).bytes);
    if (row->traced->kind == EVENT_ENTRY && !subject->is_entry_only && !options->only_counts &&
        !options->has_intervals && row->calls > row->returns + row->unwound)
        strbuf_format(&label, "  (%s unfinished)",
                      text_count(row->calls - row->returns - row->unwound).bytes);
    table_text(table, COLUMN(NULL, titles[row->traced->kind]), strbuf_text(&label), NULL);
}

// What follows a row in text: its backtraces and its histogram.
static void add_lines_below(struct output *output, const struct row_options *options,
                            const struct profile_row *row, const struct histogram_bars *bars)
{
    for (size_t i = 0; i < row->keys.count; i++) {
        if (!row->keys.items[i].lines)
            continue;
        strbuf_add(&output->text, "          ");
        text_add(&output->text, options->grouping.keys.items[i].text, TEXT_PLAIN);
        strbuf_format(&output->text, "=%s\n", row->keys.items[i].lines);
    }
    if (bars->count) {
        histogram_bars_print(bars, output);
        strbuf_add_char(&output->text, '\n');
    }
}

static void add_row(struct table *table, const struct report_options *options,
                    const struct row_table *rows, const struct profile_row *row, bool names_object)
{
    const struct grouping *grouping = &options->rows->grouping;
    if (options->has_intervals && table->format == TABLE_CSV) {
        table_count(table, COLUMN("from_ns", NULL), rows->from_ns);
        table_count(table, COLUMN("to_ns", NULL), rows->to_ns);
    }
    add_names(table, row->traced);
    if (table->format == TABLE_JSON)
        add_aliases(table, row->traced->subject);
    if (rows->are_groups) {
        add_keys(table, grouping, row);
    } else if (options->is_per_thread) {
        table_id(table, COLUMN("pid", NULL), row->thread.pid);
        table_id(table, COLUMN("tid", "Thread"), row->thread.tid);
    }
    table_count(table, COLUMN("calls", row->traced->kind == EVENT_PROBE ? "Hits" : "Calls"),
                row->calls);
    add_measures(table, grouping, &row->measures);
    if (!options->only_counts && (row->traced->kind != EVENT_PROBE || table->format == TABLE_CSV))
        add_times(table, row);
    if (table->format == TABLE_TEXT)
        add_label(table, options, row, names_object);
    struct histogram_bars bars;
    bars.count = 0;
    if (options->rows->has_histograms)
        row_options_find_bars(options->rows, row, &bars);
    if (options->rows->has_histograms && table->format == TABLE_JSON) {
        scoped_strbuf list = {0};
        histogram_bars_add_json(&bars, &list);
        table_text(table, COLUMN("histogram", NULL), NULL, list.bytes);
    }
    table_end_row(table);
    if (table->format == TABLE_TEXT)
        add_lines_below(table->output, options->rows, row, &bars);
}

static bool has_several_objects(struct profile_row *const *rows, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const char *a = rows[0]->traced->subject->object, *b = rows[i]->traced->subject->object;
        if (a && b && strcmp(a, b) != 0)
            return true;
    }
    return false;
}

void report_table_of_rows(struct table *table, const struct report_options *options,
                          const struct row_table *rows)
{
    struct profile_row *const *items = rows->items;
    if (needs_bare_heading(table, rows->count))
        add_row(table, options, rows, &(struct profile_row){.traced = &no_function}, false);
    bool names_objects = has_several_objects(items, rows->count);
    for (size_t i = 0, place = 0; i < rows->count; i++) {
        place = i && items[i]->thread.tid == items[i - 1]->thread.tid ? place + 1 : 0;
        if (!options->rows->limit || place < options->rows->limit)
            add_row(table, options, rows, items[i], names_objects);
    }
    table_end(table);
}

static void add_node(struct table *table, const struct tree *tree, const struct tree_node *node,
                     uint32_t depth)
{
    add_names(table, node->traced);
    table_count(table, COLUMN("depth", NULL), depth);
    table_count(table, COLUMN("calls", "Calls"), node->calls);
    table_duration(table, COLUMN("total_ns", "Total"), node->total_ns, true);
    table_duration(table, COLUMN("self_ns", "Self"), tree_self_ns(tree, node), true);
    scoped_strbuf label = {0};
    for (uint32_t i = 1; i < depth && i <= MAX_TREE_INDENT; i++)
        strbuf_add(&label, "  ");
    if (depth > MAX_TREE_INDENT + 1)
        strbuf_format(&label, "<%u> ", depth);
    strbuf_add(&label, traced_label(node->traced));
    table_text(table, COLUMN(NULL, "Function"), strbuf_text(&label), NULL);
    table_end_row(table);
}

void report_table_of_tree(struct table *table, const struct report_options *options,
                          const struct tree *tree)
{
    if (needs_bare_heading(table, tree->count - 1))
        add_node(table, tree, &(struct tree_node){.traced = &no_function}, 0);
    struct tree_walk walk = {0};
    for (const struct tree_node *node; (node = tree_walk_next(tree, &walk, true));)
        if (!table->output->error &&
            (!options->rows->limit || table->row_count < options->rows->limit))
            add_node(table, tree, node, walk.depth);
    table_end(table);
}

static void add_slow_call(struct table *table, const struct slow_call *call, uint64_t first_ns)
{
    add_names(table, call->traced);
    table_count(table, COLUMN("call", NULL), call->number);
    table_duration(table, COLUMN("duration_ns", "Duration"), call->duration_ns, true);
    table_count(table, COLUMN("time_ns", NULL), call->entry_ns);
    table_duration(table, COLUMN(NULL, "Start"), elapsed_ns(first_ns, call->entry_ns), true);
    table_id(table, COLUMN("pid", NULL), call->thread.pid);
    table_id(table, COLUMN("tid", "Thread"), call->thread.tid);
    table_text(table, COLUMN("args", NULL), call->arguments, call->json_arguments);
    table_text(table, COLUMN("return", NULL), call->result, call->json_result);
    scoped_free char *label = xformat("%s(%s)%s%s", traced_name(call->traced), call->arguments,
                                      call->result ? " = " : "", call->result ? call->result : "");
    table_text(table, COLUMN(NULL, "Call"), label, NULL);
    table_end_row(table);
}

void report_table_of_slowest(struct table *table, const struct slowest *slowest, uint64_t first_ns)
{
    if (needs_bare_heading(table, slowest->count))
        add_slow_call(table, &(struct slow_call){.traced = &no_function, .arguments = ""}, 0);
    vec_each (call, slowest)
        add_slow_call(table, call, first_ns);
    table_end(table);
}

void report_table_of_skipped(struct table *table, const struct registry *registry)
{
    vec_each (skipped, &registry->skipped) {
        table_text(table, COLUMN("function", NULL), skipped->function, NULL);
        table_text(table, COLUMN("object", NULL), skipped->object, NULL);
        table_text(table, COLUMN("reason", NULL), skipped->reason, NULL);
        table_end_row(table);
    }
    table_end(table);
}

void report_table_of_untraced(struct table *table, const struct registry *registry)
{
    vec_each (untraced, &registry->untraced) {
        table_id(table, COLUMN("pid", NULL), untraced->pid);
        table_text(table, COLUMN("object", NULL), untraced->object, NULL);
        table_text(table, COLUMN("reason", NULL), untraced->reason, NULL);
        table_end_row(table);
    }
    table_end(table);
}
