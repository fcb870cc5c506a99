// Builds what the macros of a compiled-in provider would, and registers it.
#include "abi/value.h"
#include "ust_provider/tracepoints.h"

#include <lttng/tracepoint.h>
#include <search.h>
#include <stdlib.h>

#undef tracepoint // an old name of LTTng-UST's

#define SIGNATURE "const struct tracepoint_call *, call"

// Registering events one by one takes quadratic time.
struct tracepoint_batch {
    struct lttng_ust_probe_desc provider;
    struct lttng_ust_registered_probe *registration;
    const struct lttng_ust_event_desc *events[];
};

// The type of a field, with its parts.
struct ust_field {
    struct lttng_ust_event_field field;
    struct lttng_ust_type_integer integer;
    union {
        struct lttng_ust_type_common common;
        struct lttng_ust_type_float real;
        struct lttng_ust_type_string string;
        struct lttng_ust_type_enum choice;
        struct lttng_ust_type_array array;
        struct lttng_ust_type_sequence sequence;
    };
};

static void *tracepoints_by_name;

// LTTng-UST looks only at its version.
static const struct lttng_ust_probe_desc owner = {
    .struct_size = sizeof owner,
    .provider_name = TRACEPOINT_PROVIDER,
    .major = LTTNG_UST_PROVIDER_MAJOR,
    .minor = LTTNG_UST_PROVIDER_MINOR,
};

#define STATE(number, word)                                                                        \
    &(const struct lttng_ust_enum_entry)                                                           \
    {                                                                                              \
        sizeof(struct lttng_ust_enum_entry), {number, 0}, {number, 0}, word, 0                     \
    }
static const struct lttng_ust_enum_entry *const state_entries[] = {
    STATE(VALUE_OK, "ok"),
    STATE(VALUE_CUT, "cut"),
    STATE(VALUE_NULL, "null"),
    STATE(VALUE_UNREADABLE, "unreadable"),
    STATE(VALUE_UNAVAILABLE, "unavailable"),
};
static const struct lttng_ust_enum_desc states = {sizeof states, "graft_state", state_entries,
                                                  VALUE_UNAVAILABLE + 1, &owner};

static const struct lttng_ust_enum_desc *describe_enum(const struct tracepoint_table *table,
                                                       const struct tracepoint_step *step)
{
    const struct tracepoint_enumerator *all = tracepoint_follow(table, step->enumerators);
    struct lttng_ust_enum_desc *result = malloc(
        sizeof *result + step->count * (sizeof(struct lttng_ust_enum_entry) + sizeof(void *)));
    if (!result)
        return NULL;
    struct lttng_ust_enum_entry *entries = (void *)(result + 1);
    const struct lttng_ust_enum_entry **list = (void *)(entries + step->count);
    for (uint32_t i = 0; i < step->count; i++) {
        struct lttng_ust_enum_value value = {all[i].value, step->is_signed};
        entries[i] = (struct lttng_ust_enum_entry){sizeof *entries, value, value,
                                                   tracepoint_follow(table, all[i].name), 0};
        list[i] = &entries[i];
    }
    *result = (struct lttng_ust_enum_desc){sizeof *result, tracepoint_follow(table, step->name),
                                           list, step->count, &owner};
    return result;
}

static bool describe_field(const struct tracepoint_table *table, const struct tracepoint_step *step,
                           struct ust_field *out)
{
    const struct lttng_ust_type_common *integer = &out->integer.parent;
    enum lttng_ust_string_encoding encoding =
        step->is_text ? lttng_ust_string_encoding_UTF8 : lttng_ust_string_encoding_none;
    unsigned mantissa = step->size == sizeof(float) ? FLT_MANT_DIG : DBL_MANT_DIG;
    out->field = (struct lttng_ust_event_field){
        .struct_size = sizeof out->field,
        .name = tracepoint_follow(table, step->name),
        .type = &out->common,
        .nofilter = step->kind == STEP_LENGTH && step[1].kind == STEP_SEQUENCE,
    };
    out->integer = (struct lttng_ust_type_integer){.parent = {lttng_ust_type_integer},
                                                   .struct_size = sizeof out->integer,
                                                   .size = step->size * 8U,
                                                   .alignment = CHAR_BIT,
                                                   .signedness = step->is_signed,
                                                   .base = step->is_hex ? 16 : 10};
    switch (step->kind) {
    case STEP_ENUM:
    case STEP_STATE:
        out->choice = (struct lttng_ust_type_enum){
            {lttng_ust_type_enum},
            sizeof out->choice,
            step->kind == STEP_STATE ? &states : describe_enum(table, step),
            integer};
        return out->choice.desc;
    case STEP_FLOAT:
        out->real = (struct lttng_ust_type_float){{lttng_ust_type_float},
                                                  sizeof out->real,
                                                  step->size * 8U - mantissa,
                                                  mantissa,
                                                  CHAR_BIT,
                                                  0};
        break;
    case STEP_STRING:
        out->string = (struct lttng_ust_type_string){
            {lttng_ust_type_string}, sizeof out->string, lttng_ust_string_encoding_UTF8};
        break;
    case STEP_ARRAY:
        out->array = (struct lttng_ust_type_array){
            {lttng_ust_type_array}, sizeof out->array, integer, step->count, 0, encoding};
        break;
    case STEP_SEQUENCE:
        out->sequence = (struct lttng_ust_type_sequence){{lttng_ust_type_sequence},
                                                         sizeof out->sequence,
                                                         out[-1].field.name,
                                                         integer,
                                                         0,
                                                         encoding};
        break;
    default:
        out->field.type = integer;
    }
    return true;
}

static struct tracepoint_shape *describe_event(const struct tracepoint_table *table,
                                               const struct tracepoint_row *row)
{
    struct tracepoint_shape *shape =
        calloc(1, sizeof *shape + row->step_count * (sizeof(struct ust_field) + sizeof(void *)));
    if (!shape)
        return NULL;
    struct ust_field *fields = (void *)(shape + 1);
    const struct lttng_ust_event_field **list = (void *)(fields + row->step_count);
    const struct tracepoint_step *steps = tracepoint_follow(table, row->steps);
    size_t count = 0;
    for (const struct tracepoint_step *step = steps; step < steps + row->step_count; step++) {
        if (step->kind >= STEP_IF_OK)
            continue;
        if (!describe_field(table, step, &fields[count])) {
            free(shape);
            return NULL;
        }
        list[count] = &fields[count].field;
        count++;
    }
    *shape = (struct tracepoint_shape){
        .steps = steps,
        .step_count = row->step_count,
        .is_verbatim = row->is_verbatim,
        .uri = tracepoint_follow(table, row->uri),
        .class = {sizeof shape->class, list, count, (void (*)(void))tracepoints_probe, SIGNATURE,
                  &owner},
        .event = {.struct_size = sizeof shape->event,
                  .event_name = tracepoint_follow(table, row->name),
                  .tp_class = &shape->class,
                  .model_emf_uri = &shape->uri},
    };
    return shape;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct tracepoint *)a)->site.event_name,
                  ((const struct tracepoint *)b)->site.event_name);
}

// Sets up `fresh` if the name is new.
static struct tracepoint *find_tracepoint(const char *name, struct tracepoint *fresh)
{
    fresh->site = (struct lttng_ust_tracepoint){.struct_size = sizeof fresh->site,
                                                .provider_name = TRACEPOINT_PROVIDER,
                                                .event_name = name,
                                                .signature = SIGNATURE};
    struct tracepoint **found = tsearch(fresh, &tracepoints_by_name, compare_names);
    return found ? *found : NULL;
}

// One name that is live twice would corrupt the trace. LTTng-UST can take back only a whole batch,
// so the others of the batch are off for a moment.
static void withdraw(struct tracepoint *tracepoint)
{
    struct tracepoint_batch *batch = tracepoint->batch;
    const struct lttng_ust_event_desc *event = &tracepoint->shape->event;
    __atomic_store_n(&tracepoint->shape, NULL, __ATOMIC_SEQ_CST);
    if (batch->registration)
        lttng_ust_probe_unregister(batch->registration); // waits for the threads that are emitting
    unsigned left = --batch->provider.nr_events;
    for (unsigned i = 0; i < left; i++)
        if (batch->events[i] == event)
            batch->events[i] = batch->events[left];
    batch->registration = left ? lttng_ust_probe_register(&batch->provider) : NULL;
}

static const struct tracepoint_shape *enlist(const struct tracepoint_table *table,
                                             const struct tracepoint_row *row,
                                             struct tracepoint *tracepoint,
                                             struct tracepoint_batch *batch)
{
    const struct tracepoint_shape *old = tracepoint->shape;
    if (old &&
        (tracepoint->batch == batch || !strcmp(old->uri, tracepoint_follow(table, row->uri))))
        return old;
    struct tracepoint_shape *shape = describe_event(table, row);
    if (!shape)
        return NULL;
    if (old)
        withdraw(tracepoint);
    shape->tracepoint = tracepoint;
    shape->event.probe_desc = &batch->provider;
    batch->events[batch->provider.nr_events++] = &shape->event;
    tracepoint->batch = batch;
    __atomic_store_n(&tracepoint->shape, shape, __ATOMIC_RELEASE); // pairs with tracepoints_emit()
    return shape;
}

bool tracepoints_register(const struct tracepoint_table *table,
                          const struct tracepoint_shape **shapes)
{
    size_t count = table->row_count;
    struct tracepoint_batch *batch =
        calloc(1, sizeof *batch + count * (2 * sizeof(void *) + sizeof(struct tracepoint)));
    if (!batch)
        return false;
    struct lttng_ust_tracepoint **sites = (void *)(batch->events + count);
    struct tracepoint *fresh = (void *)(sites + count);
    batch->provider = owner;
    batch->provider.event_desc = batch->events;

    const struct tracepoint_row *rows = tracepoint_follow(table, table->rows);
    int site_count = 0;
    bool is_whole = true;
    for (size_t i = 0; i < count; i++) {
        struct tracepoint *tracepoint =
            find_tracepoint(tracepoint_follow(table, rows[i].name), &fresh[i]);
        if (tracepoint == &fresh[i])
            sites[site_count++] = &tracepoint->site;
        shapes[i] = tracepoint ? enlist(table, &rows[i], tracepoint, batch) : NULL;
        is_whole &= shapes[i] != NULL;
    }
    if (!site_count && !batch->provider.nr_events) {
        free(batch);
        return is_whole;
    }
    if (site_count && lttng_ust_tracepoint_module_register(sites, site_count) != 0)
        return false;
    batch->registration = lttng_ust_probe_register(&batch->provider);
    return is_whole && batch->registration;
}
