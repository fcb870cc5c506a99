#include "views/slowest.h"

#include "views/values.h"

static char *arguments_of(struct value_writer writer, const struct call *call)
{
    bool is_json = writer.syntax == VALUE_AS_JSON;
    struct event entry;
    writer.out = &(struct strbuf){0};
    strbuf_add(writer.out, is_json ? "{" : "");
    if (call_entry(call, &entry))
        values_add_fields(&writer, &entry, FIELD_ARGUMENT);
    strbuf_add(writer.out, is_json ? "}" : "");
    return strbuf_take(writer.out);
}

static char *result_of(struct value_writer writer, const struct event *event)
{
    struct field_walk walk = {.event = event};
    return field_walk_find(&walk, "retval") ? values_text(writer, writer.syntax, &walk) : NULL;
}

void slowest_close(struct slowest *slowest, const struct registry *registry,
                   const struct thread *thread, const struct call *call,
                   const struct ending *ending)
{
    uint64_t duration_ns = call_duration_ns(call, ending);
    if (!ending->event || ending->is_doubtful || call->origin > ORIGIN_TIMED ||
        duration_ns < slowest->least_ns)
        return;
    struct value_writer source = {.registry = registry, .pid = thread->ids.pid}, json = source;
    json.syntax = VALUE_AS_JSON;
    vec_push(slowest, (struct slow_call){
                          .duration_ns = duration_ns,
                          .entry_ns = call->entry_ns,
                          .number = call->number,
                          .thread = thread->ids,
                          .traced = call->class->traced,
                          .arguments = arguments_of(source, call),
                          .result = result_of(source, ending->event),
                          .json_arguments = arguments_of(json, call),
                          .json_result = result_of(json, ending->event),
                      });
    if (slowest->count >= 2 * slowest->limit)
        slowest_trim(slowest);
}

static int compare_calls(const void *left, const void *right)
{
    const struct slow_call *a = left, *b = right;
    int order = COMPARE(b->duration_ns, a->duration_ns);
    return order ? order : COMPARE(a->number, b->number);
}

static void cut_to(struct slowest *slowest, size_t count)
{
    for (; slowest->count > count; slowest->count--) {
        struct slow_call *call = vec_last(slowest);
        free(call->arguments);
        free(call->result);
        free(call->json_arguments);
        free(call->json_result);
    }
}

void slowest_trim(struct slowest *slowest)
{
    vec_sort(slowest, compare_calls);
    cut_to(slowest, slowest->limit);
    if (slowest->count && slowest->count == slowest->limit)
        slowest->least_ns = vec_last(slowest)->duration_ns + 1;
}

void slowest_fini(struct slowest *slowest)
{
    cut_to(slowest, 0);
    vec_fini(slowest);
}
