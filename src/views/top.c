#include "views/top.h"

#include "base/clock.h"
#include "views/aggregate.h"
#include "views/overhead.h"
#include "views/printer.h"
#include "views/screen.h"
#include "views/text.h"
#include "views/top_table.h"

#include <string.h>

enum { LINES_BELOW = 1, LINES_ABOVE_BARS = 2 };

struct top {
    struct printer printer;
    struct top_options options;
    const struct profile_order *order;
    struct aggregate all, last, current; // the session, and its intervals
    uint64_t start_ns, from_ns, to_ns;   // of the first interval, and of the last

    struct screen *screen;
    // Rows go with their interval, so the chosen one is known by these. NULL follows the first.
    const struct traced *chosen;
    char *chosen_keys;
    size_t first_shown, page_rows;
    size_t width; // of the screen, which the last table keeps to; 0 if there has been none
    bool hides_histogram;
};

static struct aggregate *shown(struct top *top)
{
    return top->options.is_per_interval ? &top->last : &top->all;
}

static struct top_table sort_table(struct top *top, size_t width)
{
    struct profile_rows *rows = aggregate_rows(shown(top));
    profile_sort(rows, top->order);
    return (struct top_table){rows, top->order,
                              top->options.rows->grouping.measures[MEASURE_SUM].text, width};
}

// The rates are of the calls since `calls_before`.
static void update_rates(struct aggregate *aggregate, uint64_t span_ns, bool starts_over)
{
    struct profile_rows *lists[] = {&aggregate->profile.rows, &aggregate->groups.rows};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        vec_each (each, lists[i]) {
            struct profile_row *row = *each;
            double calls = (double)(row->calls - (starts_over ? 0 : row->calls_before));
            row->calls_per_s = span_ns ? (uint64_t)(calls * NS_PER_S / (double)span_ns + 0.5) : 0;
            row->calls_before = row->calls;
        }
    }
}

// It takes a second line where one would pass `width`.
static void add_heading(struct top *top, size_t width, struct strbuf *out)
{
    const struct profile *profile = &shown(top)->profile;
    const struct registry *registry = top->printer.observer.registry;
    uint64_t calls = 0, calls_per_s = 0;
    vec_each (row, &profile->rows) {
        calls += (*row)->calls;
        calls_per_s += (*row)->calls_per_s;
    }
    size_t start = out->length;
    if (top->options.is_per_interval)
        strbuf_format(out, "%.1f s to ", (double)(top->from_ns - top->start_ns) / NS_PER_S);
    strbuf_format(out, "%.1f s: %s calls, %s a second, %s events lost",
                  (double)(top->to_ns - top->start_ns) / NS_PER_S, text_count(calls).bytes,
                  text_count(calls_per_s).bytes, text_count(profile->lost).bytes);
    if (registry->live_untraced_count)
        strbuf_format(out, ", %s untraced", text_count(registry->live_untraced_count).bytes);
    strbuf_add_char(out, ';');
    size_t space = out->length;
    strbuf_format(out, " sorted by %s", top->order->name);
    uint64_t overhead_ns = overhead_estimate(profile, registry).events_ns;
    if (overhead_ns)
        strbuf_format(out, "; overhead %s", text_duration(overhead_ns).bytes);
    if (width && out->length - start > width)
        out->bytes[space] = '\n';
    strbuf_add_char(out, '\n');
}

static void add_histogram(const struct top *top, const struct profile_row *row, size_t width,
                          size_t most_bars, struct output *output)
{
    const char *field = top->options.rows->grouping.measures[MEASURE_HISTOGRAM].text;
    size_t start = output->text.length;
    strbuf_add(&output->text, field ? "\nValues of " : "\nDurations of ");
    text_add(&output->text, field, TEXT_PLAIN);
    strbuf_add(&output->text, field ? " in " : "");
    size_t used = output->text.length - start - 1;
    top_table_add_label(row, width > used ? width - used : 0, &output->text);
    strbuf_add_char(&output->text, '\n');
    struct histogram_bars bars;
    row_options_find_bars(top->options.rows, row, &bars);
    histogram_bars_fit(&bars, most_bars);
    histogram_bars_print(&bars, output);
}

static struct error *print_table(struct top *top)
{
    struct output *output = &top->printer.output;
    const struct row_options *options = top->options.rows;
    struct top_table table = sort_table(top, top->width);
    add_heading(top, top->width, &output->text);
    top_table_write(&table, 0, options->limit, output);
    for (size_t i = 0; options->has_histograms && i < table.rows->count && i < options->limit; i++)
        add_histogram(top, table.rows->items[i], top->width, VALUE_BUCKETS, output);
    strbuf_add_char(&output->text, '\n');
    return output_flush(output);
}

static size_t chosen_index(const struct top *top, const struct profile_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        const struct profile_row *row = rows->items[i];
        if (row->traced == top->chosen &&
            (!row->keys_label || strcmp(row->keys_label, top->chosen_keys) == 0))
            return i;
    }
    return 0;
}

static size_t count_lines(const struct output *output)
{
    size_t lines = 0;
    for (size_t i = 0; i < output->text.length; i++)
        lines += output->text.bytes[i] == '\n';
    return lines;
}

static void draw(struct top *top)
{
    struct screen_size size = screen_begin(top->screen);
    top->width = (size_t)size.columns;
    struct top_table table = sort_table(top, top->width);
    scoped_output above = {.fd = -1}, below = {.fd = -1};
    add_heading(top, table.width, &above.text);
    int last_line = size.lines - LINES_BELOW, lines_above = (int)count_lines(&above) + 1;
    size_t room = last_line > lines_above ? (size_t)(last_line - lines_above) : 1;

    // The table keeps a third of the room, if it has the rows for that.
    size_t kept = table.rows->count < (room + 2) / 3 ? table.rows->count : (room + 2) / 3;
    size_t chosen = chosen_index(top, table.rows);
    if (!top->hides_histogram && kept && room > kept + LINES_ABOVE_BARS)
        add_histogram(top, table.rows->items[chosen], table.width, room - kept - LINES_ABOVE_BARS,
                      &below);
    top->page_rows = room - count_lines(&below);
    if (top->first_shown > chosen)
        top->first_shown = chosen;
    if (top->first_shown + top->page_rows <= chosen)
        top->first_shown = chosen + 1 - top->page_rows;
    top_table_write(&table, top->first_shown, top->page_rows, &above);

    int line = 0, chosen_line = lines_above + (int)(chosen - top->first_shown);
    for (const char *text = strbuf_text(&above.text); *text; line++) {
        enum screen_style style = line < lines_above ? SCREEN_BOLD : SCREEN_PLAIN;
        text = screen_line(top->screen, line, text, line == chosen_line ? SCREEN_CHOSEN : style);
    }
    for (const char *text = strbuf_text(&below.text); *text && line < last_line; line++)
        text = screen_line(top->screen, line, text, SCREEN_PLAIN);
    screen_line(top->screen, last_line,
                "Up/Down choose   Left/Right sort   h histogram   i interval or all   q quit",
                SCREEN_DIM);
    screen_end(top->screen);
}

static void move_choice(struct top *top, ptrdiff_t step)
{
    const struct profile_rows *rows = sort_table(top, 0).rows;
    ptrdiff_t last = (ptrdiff_t)rows->count - 1, index = (ptrdiff_t)chosen_index(top, rows) + step;
    if (last < 0)
        return;
    const struct profile_row *row = rows->items[index < 0 ? 0 : index > last ? last : index];
    top->chosen = row->traced;
    free(top->chosen_keys);
    top->chosen_keys = xstrdup(row->keys_label ? row->keys_label : "");
}

static void choose_order(struct top *top, int key)
{
    struct top_table table = sort_table(top, 0);
    const struct profile_order *order =
        key == SCREEN_LEFT || key == SCREEN_RIGHT
            ? top_table_next_order(&table, key == SCREEN_LEFT ? -1 : 1)
            : top_table_find_order(&table, key);
    if (order) {
        top->order = order;
        top->chosen = NULL;
    }
}

static void take_key(struct top *top, int key)
{
    if (key == SCREEN_UP || key == 'k')
        move_choice(top, -1);
    else if (key == SCREEN_DOWN || key == 'j')
        move_choice(top, 1);
    else if (key == SCREEN_PAGE_UP || key == SCREEN_PAGE_DOWN)
        move_choice(top, (key == SCREEN_PAGE_UP ? -1 : 1) * (ptrdiff_t)top->page_rows);
    else if (key == 'h')
        top->hides_histogram = !top->hides_histogram;
    else if (key == 'i')
        top->options.is_per_interval = !top->options.is_per_interval;
    else if (key == 'q')
        top->options.quit();
    else
        choose_order(top, key);
}

static struct error *top_flush(struct observer *observer, uint64_t now_ns)
{
    (void)now_ns;
    struct top *top = (struct top *)observer;
    // The screen is taken only now, so that a session that fails to start says so on an ordinary
    // one.
    bool is_due = top->options.terminal_fd >= 0;
    if (is_due)
        top->screen = screen_new(take_fd(&top->options.terminal_fd));
    if (!top->screen)
        return NULL;
    for (int key; (key = screen_key(top->screen)) != SCREEN_NO_KEY; is_due = true)
        take_key(top, key);
    if (is_due)
        draw(top);
    return NULL;
}

static struct error *top_end_interval(struct observer *observer, const struct interval *interval)
{
    struct top *top = (struct top *)observer;
    top->start_ns = top->start_ns ? top->start_ns : interval->from_ns;
    top->from_ns = interval->from_ns;
    top->to_ns = interval->to_ns;
    aggregate_fini(&top->last);
    top->last = top->current;
    aggregate_init(&top->current, &top->options.rows->grouping, false);
    update_rates(&top->last, top->to_ns - top->from_ns, true);
    update_rates(&top->all, top->to_ns - top->from_ns, false);
    if (top->screen)
        draw(top);
    else if (!interval->is_last || top->options.is_per_interval)
        return print_table(top);
    return NULL;
}

static void top_note(struct observer *observer, struct thread *thread, const struct event *event)
{
    struct top *top = (struct top *)observer;
    aggregate_note(&top->all, observer->registry, thread, event);
    aggregate_note(&top->current, observer->registry, thread, event);
}

static void top_tally(struct observer *observer, const struct tally *tally,
                      const struct event *entry, const struct event *back)
{
    struct top *top = (struct top *)observer;
    aggregate_tally(&top->all, observer->registry, tally, entry, back);
    aggregate_tally(&top->current, observer->registry, tally, entry, back);
}

static void top_lose(struct observer *observer, struct thread *thread, uint64_t time_ns,
                     uint64_t count)
{
    (void)thread;
    (void)time_ns;
    ((struct top *)observer)->all.profile.lost += count;
    ((struct top *)observer)->current.profile.lost += count;
}

static void leave_screen(struct top *top)
{
    if (top->screen)
        screen_free(take(top->screen));
}

// The last table stays on the terminal. It is of the whole session, and so are its rates.
static struct error *top_finish(struct observer *observer)
{
    struct top *top = (struct top *)observer;
    leave_screen(top);
    top->options.is_per_interval = false;
    update_rates(&top->all, top->to_ns - top->start_ns, true);
    *top->options.other_calls += groups_count_other_calls(&top->all.groups);
    return top->start_ns ? print_table(top) : NULL;
}

static void top_free(struct observer *observer)
{
    struct top *top = (struct top *)observer;
    leave_screen(top);
    aggregate_fini(&top->all);
    aggregate_fini(&top->last);
    aggregate_fini(&top->current);
    free(top->chosen_keys);
    printer_free(observer);
}

struct observer *top_new(struct output *output, const struct top_options *options)
{
    static const struct observer_ops ops = {
        .note = top_note,
        .lose = top_lose,
        .tally = top_tally,
        .end_interval = top_end_interval,
        .flush = top_flush,
        .finish = top_finish,
        .free = top_free,
    };
    struct top *top = printer_new(sizeof *top, &ops, output);
    top->options = *options;
    top->order = options->rows->order;
    aggregate_init(&top->all, &options->rows->grouping, false);
    top->last = top->current = top->all;
    return &top->printer.observer;
}
