#include "views/top.h"

#include "base/clock.h"
#include "views/overhead.h"
#include "views/printer.h"
#include "views/screen.h"
#include "views/table.h"
#include "views/text.h"

enum { LINES_ABOVE = 2, LINES_BELOW = 1 };

#define TITLED(title) ((struct column){NULL, title})

struct top {
    struct printer printer;
    struct top_options options;
    struct profile profile;
    uint64_t first_ns, rated_ns, now_ns;

    struct screen *screen;
    const struct profile_row *chosen; // NULL follows the first row
    size_t first_shown, page_rows;
    bool hides_histogram;
};

static uint64_t key_rate(const struct profile_row *row)
{
    return row->calls_per_s;
}

static const struct profile_order by_rate = {"calls/s", key_rate};

// As the columns stand, with the key that chooses each.
static const struct sorting {
    char key;
    const struct profile_order *order;
} sortings[] = {
    {'r', &by_rate},
    {'c', &profile_orders[BY_CALLS]},
    {'t', &profile_orders[BY_TOTAL]},
    {'s', &profile_orders[BY_SELF]},
    {'5', &profile_orders[BY_P50]},
    {'9', &profile_orders[BY_P99]},
    {'m', &profile_orders[BY_MAX]},
    {'n', &profile_orders[BY_NAME]},
};

static void update_rates(struct top *top)
{
    uint64_t span_ns = elapsed_ns(top->rated_ns, top->now_ns);
    vec_each (each, &top->profile.rows) {
        struct profile_row *row = *each;
        double calls = (double)(row->calls - row->calls_before);
        row->calls_per_s = span_ns ? (uint64_t)(calls * NS_PER_S / (double)span_ns + 0.5) : 0;
        row->calls_before = row->calls;
    }
    top->rated_ns = top->now_ns;
}

static void add_heading(const struct top *top, struct strbuf *out)
{
    uint64_t calls = 0, calls_per_s = 0;
    vec_each (row, &top->profile.rows) {
        calls += (*row)->calls;
        calls_per_s += (*row)->calls_per_s;
    }
    strbuf_format(out, "%.1f s: %s calls, %s a second, %s events lost",
                  (double)elapsed_ns(top->first_ns, top->now_ns) / NS_PER_S,
                  text_count(calls).bytes, text_count(calls_per_s).bytes,
                  text_count(top->profile.lost).bytes);
    size_t untraced = top->printer.observer.registry->live_untraced_count;
    if (untraced)
        strbuf_format(out, ", %s untraced", text_count(untraced).bytes);
    strbuf_format(out, "; sorted by %s", top->options.order->name);
    uint64_t overhead_ns =
        overhead_estimate(&top->profile, top->printer.observer.registry).events_ns;
    if (overhead_ns)
        strbuf_format(out, "; overhead %s", text_duration(overhead_ns).bytes);
    strbuf_add_char(out, '\n');
}

static void add_table(const struct top *top, struct output *output, size_t first, size_t count)
{
    struct table table = {.output = output};
    for (size_t i = first; i < top->profile.rows.count && i - first < count; i++) {
        const struct profile_row *row = top->profile.rows.items[i];
        const struct histogram *durations = &row->durations;
        bool is_timed = durations->count;
        table_count(&table, TITLED("Calls/s"), row->calls_per_s);
        table_count(&table, TITLED("Calls"), row->calls);
        table_duration(&table, TITLED("Total"), row->total_ns, is_timed);
        table_duration(&table, TITLED("Self"), row->self_ns, is_timed);
        table_duration(&table, TITLED("p50"), histogram_percentile(durations, 50), is_timed);
        table_duration(&table, TITLED("p99"), histogram_percentile(durations, 99), is_timed);
        table_duration(&table, TITLED("Max"), durations->max_ns, is_timed);
        table_text(&table, TITLED("Function"), traced_label(row->traced), NULL);
        table_end_row(&table);
    }
    table_end(&table);
}

static struct error *print_table(struct top *top)
{
    struct output *output = &top->printer.output;
    profile_sort(&top->profile.rows, top->options.order);
    add_heading(top, &output->text);
    add_table(top, output, 0, top->options.limit);
    strbuf_add_char(&output->text, '\n');
    return output_flush(output);
}

static size_t chosen_index(const struct top *top)
{
    for (size_t i = 0; i < top->profile.rows.count; i++)
        if (top->profile.rows.items[i] == top->chosen)
            return i;
    return 0;
}

// Returns its number of lines.
static size_t add_histogram(const struct top *top, struct output *output)
{
    if (top->hides_histogram || !top->profile.rows.count)
        return 0;
    const struct profile_row *row = top->profile.rows.items[chosen_index(top)];
    strbuf_add(&output->text, "\nDurations of ");
    text_add(&output->text, traced_label(row->traced), TEXT_PLAIN);
    strbuf_add_char(&output->text, '\n');
    histogram_print(&row->durations, output);
    size_t lines = 0;
    for (size_t i = 0; i < output->text.length; i++)
        lines += output->text.bytes[i] == '\n';
    return lines;
}

static void draw(struct top *top)
{
    profile_sort(&top->profile.rows, top->options.order);
    int last_line = screen_begin(top->screen) - LINES_BELOW;
    size_t room = last_line > LINES_ABOVE ? (size_t)(last_line - LINES_ABOVE) : 1;
    scoped_output below = {.fd = -1};
    size_t below_lines = add_histogram(top, &below);
    top->page_rows = room - (below_lines < room * 2 / 3 ? below_lines : room * 2 / 3);

    size_t chosen = chosen_index(top);
    if (top->first_shown > chosen)
        top->first_shown = chosen;
    if (top->first_shown + top->page_rows <= chosen)
        top->first_shown = chosen + 1 - top->page_rows;
    scoped_output above = {.fd = -1};
    add_heading(top, &above.text);
    add_table(top, &above, top->first_shown, top->page_rows);

    int line = 0, chosen_line = LINES_ABOVE + (int)(chosen - top->first_shown);
    for (const char *text = strbuf_text(&above.text); *text; line++) {
        enum screen_style style = line < LINES_ABOVE ? SCREEN_BOLD : SCREEN_PLAIN;
        text = screen_line(top->screen, line, text, line == chosen_line ? SCREEN_CHOSEN : style);
    }
    for (const char *text = strbuf_text(&below.text); *text && line < last_line; line++)
        text = screen_line(top->screen, line, text, SCREEN_PLAIN);
    screen_line(top->screen, last_line,
                "Up/Down choose   Left/Right sort (r c t s 5 9 m n)   h histogram   q quit",
                SCREEN_DIM);
    screen_end(top->screen);
}

static void move_choice(struct top *top, ptrdiff_t step)
{
    ptrdiff_t last = (ptrdiff_t)top->profile.rows.count - 1;
    ptrdiff_t index = (ptrdiff_t)chosen_index(top) + step;
    if (last >= 0)
        top->chosen = top->profile.rows.items[index < 0 ? 0 : index > last ? last : index];
}

static void choose_order(struct top *top, int key)
{
    size_t count = COUNT_OF(sortings), step = key == SCREEN_RIGHT ? 1 : count - 1;
    bool is_arrow = key == SCREEN_LEFT || key == SCREEN_RIGHT;
    for (size_t i = 0; i < count; i++) {
        if (is_arrow ? sortings[i].order == top->options.order : sortings[i].key == key) {
            top->options.order = sortings[is_arrow ? (i + step) % count : i].order;
            top->chosen = NULL;
            profile_sort(&top->profile.rows, top->options.order);
            return;
        }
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
    else if (key == 'q')
        top->options.quit();
    else
        choose_order(top, key);
}

static struct error *top_flush(struct observer *observer, uint64_t now_ns)
{
    struct top *top = (struct top *)observer;
    if (!top->first_ns)
        top->first_ns = top->rated_ns = now_ns;
    bool is_due = now_ns >= top->rated_ns + top->options.interval_ns;
    if (now_ns > top->now_ns)
        top->now_ns = now_ns;
    if (is_due)
        update_rates(top);

    // The screen is taken only now, so that a session that fails to start says so on an ordinary
    // one.
    if (top->options.terminal_fd >= 0) {
        top->screen = screen_new(take_fd(&top->options.terminal_fd));
        is_due |= top->screen != NULL;
    }
    if (!top->screen)
        return is_due ? print_table(top) : NULL;
    for (int key; (key = screen_key(top->screen)) != SCREEN_NO_KEY; is_due = true)
        take_key(top, key);
    if (is_due)
        draw(top);
    return NULL;
}

static void top_open(struct observer *observer, struct thread *thread, struct call *call,
                     const struct event *entry)
{
    struct top *top = (struct top *)observer;
    if (!top->first_ns)
        top->first_ns = top->rated_ns = call->opened_ns;
    profile_open(&top->profile, thread, call, entry);
}

static void top_close(struct observer *observer, struct thread *thread, struct call *call,
                      const struct ending *ending)
{
    (void)thread;
    struct top *top = (struct top *)observer;
    if (ending->time_ns > top->now_ns)
        top->now_ns = ending->time_ns;
    profile_close(call, ending);
}

static void top_note(struct observer *observer, struct thread *thread, const struct event *event)
{
    profile_note(&((struct top *)observer)->profile, thread, event);
}

static void top_lose(struct observer *observer, struct thread *thread, uint64_t time_ns,
                     uint64_t count)
{
    (void)thread;
    (void)time_ns;
    ((struct top *)observer)->profile.lost += count;
}

static void leave_screen(struct top *top)
{
    if (top->screen)
        screen_free(take(top->screen));
}

// The last table stays on the terminal, and its rates are those of the whole session.
static struct error *top_finish(struct observer *observer)
{
    struct top *top = (struct top *)observer;
    leave_screen(top);
    vec_each (row, &top->profile.rows)
        (*row)->calls_before = 0;
    top->rated_ns = top->first_ns;
    update_rates(top);
    return top->first_ns ? print_table(top) : NULL;
}

static void top_free(struct observer *observer)
{
    leave_screen((struct top *)observer);
    profile_fini(&((struct top *)observer)->profile);
    printer_free(observer);
}

struct observer *top_new(struct output *output, const struct top_options *options)
{
    static const struct observer_ops ops = {
        .open = top_open,
        .close = top_close,
        .note = top_note,
        .lose = top_lose,
        .flush = top_flush,
        .finish = top_finish,
        .free = top_free,
    };
    struct top *top = printer_new(sizeof *top, &ops, output);
    top->options = *options;
    if (!top->options.order)
        top->options.order = &by_rate;
    return &top->printer.observer;
}
