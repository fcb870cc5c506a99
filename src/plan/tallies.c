#include "plan/tallies.h"

#include "abi/program.h"
#include "base/strbuf.h"
#include "event/style.h"
#include "types/value.h"

#include <string.h>

// The member of a struct that is `name`, or whose classes have it; NULL if there is none.
static const struct member *find_step(const struct layout *layout, const char *name)
{
    if (style_find_annotation(layout))
        return style_find_annotation(layout);
    for (uint32_t i = 0; i < layout->count; i++)
        if (strcmp(layout->members[i].name, name) == 0)
            return &layout->members[i];
    return layout_class_member(layout);
}

// The names of the key from `next` on lead from `layout` to its value.
static const struct layout *narrow(struct arena *arena, const struct layout *layout,
                                   const struct field_path *key, size_t next)
{
    static const struct layout nothing = {.kind = LAYOUT_STRUCT};
    bool is_leaf = next == key->names.count;
    if (is_leaf && !grouping_takes_address(key, layout) && !layout_is_class(layout))
        return layout;
    // One alternative of a variant may lack what another has.
    if (!is_leaf && !grouping_find_member(layout, key->names.items[next]))
        return &nothing;
    struct layout *copy = arena_copy(arena, layout, 1, sizeof *layout);
    if (is_leaf && layout->kind == LAYOUT_VARIANT) {
        struct member *all = arena_copy(arena, layout->members, layout->count, sizeof *all);
        for (uint32_t i = 0; i + 1 < layout->count; i++)
            all[i].layout = &nothing;
        copy->members = all;
    } else if (is_leaf) {
        copy->element = &nothing;
        copy->count = 1;
    } else if (layout->kind == LAYOUT_VARIANT) {
        struct member *all = arena_copy(arena, layout->members, layout->count, sizeof *all);
        for (struct member *one = all; one < all + layout->count; one++)
            one->layout =
                narrow(arena, one->layout, key, next + !strcmp(one->name, key->names.items[next]));
        copy->members = all;
    } else if (layout->kind != LAYOUT_STRUCT) {
        copy->element = narrow(arena, layout->element, key, next);
    } else {
        struct member member = *find_step(layout, key->names.items[next]);
        member.layout =
            narrow(arena, member.layout, key, next + !strcmp(member.name, key->names.items[next]));
        copy->members = arena_copy(arena, &member, 1, sizeof member);
        copy->count = 1;
    }
    return copy;
}

static const struct expr *read_bit_field(struct arena *arena, const struct value *object,
                                         uint64_t offset, const struct member *member)
{
    uint32_t size = (member->bit_offset + member->bit_count + 7U) / 8;
    const struct expr *bits =
        size <= sizeof(uint64_t) ? value_bits(arena, object, offset, size) : NULL;
    if (!bits)
        return NULL;
    bits = expr_binary(arena, EXPR_SHIFT_RIGHT, bits, expr_constant(arena, member->bit_offset));
    return expr_extend(arena, bits, member->bit_count, member->layout->is_signed);
}

static const struct expr *read_number(struct arena *arena, struct value object, uint64_t offset,
                                      const struct layout *layout, const struct field_path *path,
                                      size_t next);

// An object of `size` bytes that has no type.
static struct value part_of(struct arena *arena, struct value object, uint64_t offset,
                            uint32_t size)
{
    object.type = type_array_of(arena, type_builtin("char"), offset + size);
    return value_part(arena, &object, offset, type_array_of(arena, type_builtin("char"), size));
}

// The number of whichever alternative is held; unavailable if that has none.
static const struct expr *read_variant(struct arena *arena, struct value object,
                                       const struct layout *layout, const struct field_path *path,
                                       size_t next)
{
    const struct expr *key = value_bind(arena, layout->selector, &object);
    const struct expr *zero = expr_constant(arena, 0), *numbers[MAX_ALTERNATIVES];
    const struct expr *failure = expr_binary(arena, EXPR_DIVIDE, zero, zero), *chosen = failure;
    for (uint32_t i = 0; key && i < layout->count; i++) {
        const struct member *held = &layout->members[i];
        const struct alternative *alternative = &layout->alternatives[i];
        bool is_named = next < path->names.count && !strcmp(held->name, path->names.items[next]);
        struct value from =
            alternative->address
                ? value_at_address(NULL, value_bind(arena, alternative->address, &object))
                : object;
        numbers[i] = read_number(arena, from, alternative->address ? 0 : held->offset, held->layout,
                                 path, next + is_named);
        if (alternative->showing == ALTERNATIVE_BASE)
            numbers[i] = NULL;
        chosen = numbers[i] && alternative->is_default ? numbers[i] : chosen;
    }
    bool has_default = chosen != failure;
    for (uint32_t i = 0; key && i < layout->count; i++) {
        const struct expr *own = expr_constant(arena, layout->alternatives[i].key);
        if (!layout->alternatives[i].is_default && (numbers[i] || has_default))
            chosen = expr_select(arena, expr_binary(arena, EXPR_EQUAL, key, own),
                                 numbers[i] ?: failure, chosen);
    }
    return chosen == failure ? NULL : chosen;
}

// NULL unless the path, from its name `next` on, leads to an integer of at most 64 bits, through
// plain pointers and variants.
static const struct expr *read_number(struct arena *arena, struct value object, uint64_t offset,
                                      const struct layout *layout, const struct field_path *path,
                                      size_t next)
{
    if (layout->kind == LAYOUT_POINTER && !layout->address) {
        const struct expr *address = value_bits(arena, &object, offset, sizeof(uint64_t));
        return address ? read_number(arena, value_at_address(NULL, address), 0, layout->element,
                                     path, next)
                       : NULL;
    }
    if (layout->kind == LAYOUT_VARIANT)
        return read_variant(arena, part_of(arena, object, offset, layout->size), layout, path,
                            next);
    if (next < path->names.count) {
        const struct member *member =
            layout->kind == LAYOUT_STRUCT ? find_step(layout, path->names.items[next]) : NULL;
        if (member && member->bit_count)
            return read_bit_field(arena, &object, offset + member->offset, member);
        return member ? read_number(arena, object, offset + member->offset, member->layout, path,
                                    next + !strcmp(member->name, path->names.items[next]))
                      : NULL;
    }
    const struct expr *bits = layout->kind <= LAYOUT_ADDRESS && layout->size <= sizeof(uint64_t)
                                  ? value_bits(arena, &object, offset, layout->size)
                                  : NULL;
    return bits ? expr_extend(arena, bits, 8 * layout->size, layout->is_signed) : NULL;
}

// A sum that left out a variant's floats would be wrong.
static bool may_hold_other_number(const struct layout *layout)
{
    while (layout->kind == LAYOUT_POINTER)
        layout = layout->element;
    for (uint32_t i = 0; layout->kind == LAYOUT_VARIANT && i < layout->count; i++)
        if (may_hold_other_number(layout->members[i].layout))
            return true;
    return grouping_find_number(layout) && layout->kind != LAYOUT_VARIANT &&
           (layout->kind > LAYOUT_ADDRESS || layout->size > sizeof(uint64_t));
}

// An entry and its return, or a probe alone.
struct tally_draft {
    struct tally_class ends[2];
    struct fields keys[2];
    uint32_t flags;
    const struct field_path *lacking; // the first key or measure that it does not have
};

static void add_keys(struct plan *plan, const struct probe *probe, struct tally_draft *draft)
{
    const struct grouping *grouping = plan->rules.tally->grouping;
    vec_each (key, &grouping->keys) {
        struct path_place place = grouping_find(key, probe->on_hit, probe->on_return);
        if (place.field || place.fallback)
            plan->tally_fits.keys |= 1U << (key - grouping->keys.items);
        else
            draft->lacking = draft->lacking ? draft->lacking : key;
        if (!place.field)
            continue;
        struct field field = *place.field;
        field.name = key->text;
        field.layout = narrow(&plan->arena, field.layout, key, 1);
        vec_push(&draft->keys[place.is_at_return], field);
        draft->flags |= TALLY_HAS_KEYS | (place.is_at_return ? TALLY_KEYS_LATE : 0);
    }
    if (draft->lacking)
        draft->flags = 0, draft->keys[0].count = draft->keys[1].count = 0;
}

static void add_measures(struct plan *plan, const struct probe *probe, struct tally_draft *draft)
{
    bool has_keys = !draft->lacking;
    for (unsigned use = 0; use < MEASURE_COUNT; use++) {
        const struct field_path *path = &plan->rules.tally->grouping->measures[use];
        if (!path->text)
            continue;
        struct path_place place = grouping_find(path, probe->on_hit, probe->on_return);
        const struct layout *number = place.field ? grouping_find_number(place.leaf) : NULL;
        const struct expr *value =
            number && !may_hold_other_number(place.leaf)
                ? read_number(&plan->arena, (struct value){.place = place.field->place}, 0,
                              place.field->layout, path, 1)
                : NULL;
        plan->tally_fits.fields |= place.field ? 1U << use : 0;
        plan->tally_fits.numbers |= number ? 1U << use : 0;
        if (!value || expr_depth(value) > MAX_EXPR_DEPTH) {
            draft->lacking = draft->lacking ? draft->lacking : path;
            continue;
        }
        plan->tally_fits.integers |= 1U << use;
        if (!has_keys)
            continue;
        draft->ends[place.is_at_return].measures[use] =
            (struct measure){value, number->is_signed, place.field->is_guessed};
        draft->flags |= TALLY_HAS_MEASURES;
    }
}

static const struct event_class *convert_class(struct arena *arena, const struct event_class *class,
                                               const struct tally_draft *draft, uint32_t actions)
{
    bool is_return = class->kind == EVENT_RETURN;
    const struct fields *keys = &draft->keys[is_return];
    struct tally_class *tally = arena_copy(arena, &draft->ends[is_return], 1, sizeof *tally);
    tally->flags = draft->flags;
    struct event_class *copy = arena_copy(arena, class, 1, sizeof *class);
    copy->fields = arena_copy(arena, keys->items, keys->count, sizeof *keys->items);
    copy->field_count = (uint32_t)keys->count;
    copy->actions = actions;
    copy->tally = tally;
    return copy;
}

static bool needs_return(const struct tally_draft *draft, uint32_t actions)
{
    return actions != ACTION_TALLY || draft->flags & (TALLY_KEYS_LATE | TALLY_COUNTS_LATE) ||
           draft->ends[1].measures[MEASURE_SUM].value ||
           draft->ends[1].measures[MEASURE_HISTOGRAM].value;
}

// A function of the C library saves values for its outputs, which few tallies use.
static const struct event_class *without_unused_saves(struct arena *arena,
                                                      const struct probe *probe,
                                                      const struct tally_draft *draft)
{
    if (probe->kind != PROBE_FUNCTION || draft->flags & (TALLY_KEYS_LATE | TALLY_COUNTS_LATE) ||
        expr_contains(draft->ends[1].measures[MEASURE_SUM].value, EXPR_SAVED) ||
        expr_contains(draft->ends[1].measures[MEASURE_HISTOGRAM].value, EXPR_SAVED))
        return probe->on_hit;
    struct event_class *copy = arena_copy(arena, probe->on_hit, 1, sizeof *copy);
    memset(copy->saved, 0, sizeof copy->saved);
    return copy;
}

static bool limits_depth(const struct rules *rules)
{
    vec_each (rule, &rules->all)
        if ((*rule)->max_depth)
            return true;
    return false;
}

// A library's probe knows by the open call that the caller's has counted it.
static bool has_libcalls(const struct rules *rules)
{
    vec_each (rule, &rules->all)
        if ((*rule)->is_libcalls)
            return true;
    return false;
}

// NULL if it has none.
static const char *describe_fields(struct arena *arena, const struct probe *probe)
{
    scoped_strbuf names = {0};
    const struct event_class *ends[] = {probe->on_hit, probe->on_return};
    for (size_t end = 0; end < COUNT_OF(ends); end++) {
        for (uint32_t i = 0; ends[end] && i < ends[end]->field_count; i++) {
            const struct field *field = &ends[end]->fields[i];
            if (field->role == FIELD_ARGUMENT || field->role == FIELD_RESULT)
                strbuf_format(&names, "%s%s", names.length ? ", " : "",
                              field->role == FIELD_RESULT ? "return" : field->name);
        }
    }
    return names.length
               ? arena_format(arena, "%s has: %s; ", probe->on_hit->subject->name, names.bytes)
               : NULL;
}

// Returns a key or a measure that the probe lacks, or NULL.
static const struct field_path *convert(struct plan *plan, const struct job *job, bool has_depths,
                                        struct probe *probe)
{
    struct tally_draft draft = {
        .ends = {{.max_depth = probe->max_depth}, {.slower_than_ns = probe->slower_than_ns}}};
    if (!plan->tally_fits.example)
        plan->tally_fits.example = describe_fields(&plan->arena, probe);
    add_keys(plan, probe, &draft);
    add_measures(plan, probe, &draft);
    uint32_t actions = (probe->on_hit->actions & ~(uint32_t)ACTION_RECORD) | ACTION_TALLY;
    if (probe->on_return && (probe->slower_than_ns || probe->on_return->filter))
        draft.flags |= TALLY_COUNTS_LATE;
    if (probe->on_return && (probe->slower_than_ns || !plan->rules.tally->only_counts))
        actions |= ACTION_TIME;
    if (!has_depths && !has_libcalls(&plan->rules) && !probe->on_hit->scope.opens &&
        !needs_return(&draft, actions))
        probe->on_return = NULL;
    if (has_depths || (job->has_goroutines && probe->on_return))
        draft.flags |= TALLY_FINDS_CALLER;
    probe->on_hit = convert_class(&plan->arena, without_unused_saves(&plan->arena, probe, &draft),
                                  &draft, actions);
    if (probe->on_return)
        probe->on_return = convert_class(&plan->arena, probe->on_return, &draft, actions);
    vec_fini(&draft.keys[0]);
    vec_fini(&draft.keys[1]);
    return draft.lacking;
}

void tallies_convert(struct plan *plan, struct job *job)
{
    if (!plan->rules.tally)
        return;
    bool has_depths = limits_depth(&plan->rules);
    scoped_map converted = {0}; // probes may share their classes
    struct note_count lacking = {0};
    const struct field_path *first_lacking = NULL;
    vec_each (probe, &job->result.probes) {
        const struct probe *twin = map_get(&converted, (uintptr_t)probe->on_hit);
        if (twin) {
            probe->on_hit = twin->on_hit;
            probe->on_return = twin->on_return;
        } else if (event_class_actions(probe->on_hit) & ACTION_RECORD && !probe->span.is_end) {
            map_put(&converted, (uintptr_t)probe->on_hit, probe);
            const struct field_path *path = convert(plan, job, has_depths, probe);
            path = scope_rule_is_silent(probe->on_hit->scope) ? NULL : path;
            plan->tally_fits.has_probes = true;
            first_lacking = first_lacking ? first_lacking : path;
            if (path)
                job_count(&lacking, probe->on_hit->subject->name);
        }
    }
    // If nothing has it, an error says so instead.
    if (lacking.count)
        vec_push(&plan->late_notes,
                 arena_format(job->arena,
                              "'%s' is not to be had at %s in %s, which is only counted",
                              first_lacking->text, job_describe_count(job, &lacking),
                              image_facts(job->image)->name));
}

struct error *tallies_check(const struct plan *plan)
{
    const struct tally_fits *fits = &plan->tally_fits;
    if (!fits->has_probes || plan->rules.tally->has_kernel_events)
        return NULL;
    scoped_free char *hint = xformat("%s'graft list' shows the parameters of a function; without "
                                     "debug information, name one with --field 'NAME=$arg0'",
                                     fits->example ? fits->example : "");
    const struct grouping *grouping = plan->rules.tally->grouping;
    vec_each (key, &grouping->keys)
        if (!(fits->keys >> (key - grouping->keys.items) & 1))
            return grouping_refuse_unknown(key, hint);
    for (unsigned use = 0; use < MEASURE_COUNT; use++) {
        const struct field_path *path = &grouping->measures[use];
        if (!path->text || fits->integers >> use & 1)
            continue;
        if (!(fits->fields >> use & 1))
            return grouping_refuse_unknown(path, hint);
        if (!(fits->numbers >> use & 1))
            return grouping_refuse_other_than_number(path);
        return error_hint(error_new("a probe adds up only integers of at most 64 bits that it "
                                    "reaches by plain pointers, and '%s' is none",
                                    path->text),
                          "use 'graft record', and give the same options to 'graft report'");
    }
    return NULL;
}
