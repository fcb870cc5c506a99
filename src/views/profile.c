#include "views/profile.h"

#include "base/strbuf.h"

#include <string.h>

static struct profile_row *row_for(struct profile *profile, uint32_t thread_number,
                                   struct thread_ids thread, const struct traced *traced)
{
    uint64_t key = (uint64_t)(profile->is_per_thread ? thread_number : 0) << 32 | traced->index;
    struct profile_row *row = map_get(&profile->rows_by_function, key);
    if (row)
        return row;
    row = xcalloc(1, sizeof *row);
    row->traced = traced;
    if (profile->is_per_thread)
        row->thread = thread;
    map_put(&profile->rows_by_function, key, row);
    vec_push(&profile->rows, row);
    return row;
}

static struct profile_cell *new_cell(struct profile *profile, const struct thread *thread,
                                     const struct traced *traced)
{
    struct profile_row *row = row_for(profile, thread->host_index, thread->ids, traced);
    struct profile_cell *cell =
        row->first_cell.row ? arena_new(&profile->arena, struct profile_cell) : &row->first_cell;
    cell->row = row;
    cell->thread_index = thread->index;
    return cell;
}

// A goroutine's call counts for the thread on which it begins.
static struct profile_cell *find_hosted_cell(struct profile *profile, const struct thread *thread,
                                             const struct traced *traced)
{
    uint32_t key[] = {thread->index, thread->host_index, traced->index};
    struct profile_cell *cell = map_get_bytes(&profile->hosted_cells, key, sizeof key);
    if (!cell) {
        cell = new_cell(profile, thread, traced);
        map_put_bytes(&profile->hosted_cells, key, sizeof key, cell);
    }
    return cell;
}

static __attribute__((noinline)) struct profile_cell *
find_cell(struct profile *profile, const struct thread *thread, const struct traced *traced)
{
    if (thread->goroutine && profile->is_per_thread)
        return find_hosted_cell(profile, thread, traced);
    uint64_t key = (uint64_t)thread->index << 32 | traced->index;
    struct profile_cell *cell = map_get(&profile->cells, key);
    if (!cell) {
        cell = new_cell(profile, thread, traced);
        map_put(&profile->cells, key, cell);
    }
    while (profile->recent_cells.count <= traced->index)
        vec_push(&profile->recent_cells, NULL);
    return profile->recent_cells.items[traced->index] = cell;
}

// Or NULL, if another thread has used the function since.
static inline struct profile_cell *recent_cell(const struct profile *profile,
                                               const struct thread *thread,
                                               const struct known_class *class)
{
    uint32_t index = class->traced_index;
    struct profile_cell *cell =
        index < profile->recent_cells.count ? profile->recent_cells.items[index] : NULL;
    return cell && cell->thread_index == thread->index ? cell : NULL;
}

static inline void open_in(const struct thread *thread, struct call *call,
                           const struct event *entry, struct profile_cell *cell)
{
    call->view = cell;
    call->mark = cell->covered_ns;
    cell->row->calls += entry != NULL;
    if (entry && thread->count == 1)
        cell->row->outermost_calls++;
}

// Apart, so that profile_open() calls nothing and saves no registers.
static __attribute__((noinline)) void open_slowly(struct profile *profile,
                                                  const struct thread *thread, struct call *call,
                                                  const struct event *entry)
{
    open_in(thread, call, entry, find_cell(profile, thread, call->class->traced));
}

void profile_open(struct profile *profile, const struct thread *thread, struct call *call,
                  const struct event *entry)
{
    struct profile_cell *cell = recent_cell(profile, thread, call->class);
    if (cell)
        open_in(thread, call, entry, cell);
    else
        open_slowly(profile, thread, call, entry);
}

void profile_close(const struct call *call, const struct ending *ending)
{
    struct profile_cell *cell = call->view;
    struct profile_row *row = cell->row;
    uint64_t covered_ns = call->mark + call->paused_ns + call_slice_ns(call, ending);
    if (covered_ns > cell->covered_ns) {
        row->total_ns += covered_ns - cell->covered_ns;
        cell->covered_ns = covered_ns;
    }
    row->self_ns += call_self_ns(call, ending);
    if (ending->kind != ENDING_RETURNED) {
        row->unwound += ending->kind == ENDING_UNWOUND;
        return;
    }
    row->returns++;
    row->left_by_jump += ending_is_jump(ending);
    row->guessed += ending->is_doubtful;
    if (call->origin <= ORIGIN_TIMED)
        histogram_add(&row->durations, call_duration_ns(call, ending));
    // Folded tail calls were not on the stack for their time, but the longest covers the others.
    if (call->was_folded && row->total_ns < row->durations.max_ns) {
        cell->covered_ns += row->durations.max_ns - row->total_ns;
        row->total_ns = row->durations.max_ns;
    }
}

struct profile_row *profile_note(struct profile *profile, const struct thread *thread,
                                 const struct event *event)
{
    struct profile_row *row = (recent_cell(profile, thread, event->class)
                                   ?: find_cell(profile, thread, event->class->traced))
                                  ->row;
    row->calls++;
    row->outermost_calls += !thread->count;
    if (event->class->kind == EVENT_PROBE)
        return row;
    uint64_t duration_ns = event_duration_ns(event);
    row->returns++;
    row->total_ns += duration_ns;
    row->self_ns += duration_ns;
    histogram_add(&row->durations, duration_ns);
    return row;
}

void profile_add_tally(struct profile_row *row, const struct tally *tally)
{
    const struct tally_counts *counts = &tally->counts;
    row->calls += counts->calls;
    row->returns += counts->returns;
    row->total_ns += counts->total_ns + (row->keys_label ? counts->recursive_ns : 0);
    row->self_ns += counts->self_ns;
    // A call that seemed unwound in an earlier interval may have returned in this one.
    row->unwound =
        (int64_t)(row->unwound + counts->unwound) < 0 ? 0 : row->unwound + counts->unwound;
    row->left_by_jump += counts->left_by_jump;
    row->guessed += counts->guessed;
    histogram_add_tally(&row->durations, tally);
}

struct profile_row *profile_tally(struct profile *profile, const struct traced *traced,
                                  const struct tally *tally)
{
    struct profile_row *row = row_for(profile, (uint32_t)tally->thread.tid, tally->thread, traced);
    profile_add_tally(row, tally);
    return row;
}

void profile_rows_fini(struct profile_rows *rows)
{
    vec_each (row, rows) {
        histogram_fini(&(*row)->durations);
        measures_fini(&(*row)->measures);
        free((*row)->keys_label);
        vec_each (key, &(*row)->keys) {
            free(key->text);
            free(key->json);
            free(key->symbol);
            free(key->lines);
        }
        vec_fini(&(*row)->keys);
        free(*row);
    }
    vec_fini(rows);
}

void profile_fini(struct profile *profile)
{
    profile_rows_fini(&profile->rows);
    vec_fini(&profile->recent_cells);
    map_fini(&profile->cells);
    map_fini(&profile->hosted_cells);
    map_fini(&profile->rows_by_function);
    arena_fini(&profile->arena);
}

static long double key_total(const struct profile_row *row)
{
    return row->total_ns;
}

static long double key_self(const struct profile_row *row)
{
    return row->self_ns;
}

static long double key_calls(const struct profile_row *row)
{
    return row->calls;
}

static long double key_p50(const struct profile_row *row)
{
    return histogram_percentile(&row->durations, 50);
}

static long double key_p99(const struct profile_row *row)
{
    return histogram_percentile(&row->durations, 99);
}

static long double key_max(const struct profile_row *row)
{
    return row->durations.max_ns;
}

static long double key_sum(const struct profile_row *row)
{
    return measures_sum(&row->measures);
}

const struct profile_order profile_orders[] = {
    [BY_TOTAL] = {"total", key_total}, [BY_SELF] = {"self", key_self},
    [BY_CALLS] = {"calls", key_calls}, [BY_P50] = {"p50", key_p50},
    [BY_P99] = {"p99", key_p99},       [BY_MAX] = {"max", key_max},
    [BY_SUM] = {"sum", key_sum},       [BY_NAME] = {"name", NULL},
};

struct error *profile_find_order(const char *name, const struct profile_order **out)
{
    scoped_strbuf names = {0};
    for (size_t i = 0; i < PROFILE_ORDER_COUNT; i++) {
        *out = &profile_orders[i];
        if (strcmp((*out)->name, name) == 0)
            return NULL;
        strbuf_format(&names, "%s%s", i ? ", " : "", (*out)->name);
    }
    return error_hint(error_usage("'%s' is not a column", name), "sort by one of %s", names.bytes);
}

struct keyed_row {
    long double key;
    uint64_t calls;
    struct profile_row *row;
};

static int compare_rows(const void *left, const void *right)
{
    const struct keyed_row *first = left, *second = right;
    const struct profile_row *a = first->row, *b = second->row;
    if (a->traced->kind != b->traced->kind)
        return COMPARE(a->traced->kind, b->traced->kind);
    if (a->thread.tid != b->thread.tid)
        return COMPARE(a->thread.tid, b->thread.tid);
    if (first->key != second->key)
        return COMPARE(second->key, first->key);
    if (first->calls != second->calls)
        return COMPARE(second->calls, first->calls);
    int order = strcmp(traced_label(a->traced), traced_label(b->traced));
    if (!order && a->keys_label && b->keys_label)
        order = strverscmp(a->keys_label, b->keys_label);
    return order ? order : COMPARE(a->traced->index, b->traced->index);
}

void profile_sort(struct profile_rows *rows, const struct profile_order *order)
{
    scoped_vec vec(struct keyed_row) keyed = {0};
    vec_each (row, rows)
        vec_push(&keyed, (struct keyed_row){order->key ? order->key(*row) : 0,
                                            order->key ? (*row)->calls : 0, *row});
    vec_sort(&keyed, compare_rows);
    for (size_t i = 0; i < keyed.count; i++)
        rows->items[i] = keyed.items[i].row;
}
