#include "inject/callers.h"

#include "arch/imports.h"
#include "plan/callers.h"
#include "process/memory.h"

#include <string.h>

struct callers {
    VEC_OF(struct caller);
};

static struct range find_code(const struct image *image)
{
    const struct image_facts *facts = image_facts(image);
    struct range code = {UINT64_MAX, 0};
    for (const Elf64_Phdr *segment = facts->segments;
         segment < facts->segments + facts->segment_count; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        uint64_t end = segment->p_vaddr + segment->p_memsz;
        code.start = segment->p_vaddr < code.start ? segment->p_vaddr : code.start;
        code.end = end > code.end ? end : code.end;
    }
    return code;
}

static struct error *read_list(const struct target *target, struct callers *callers)
{
    uint64_t list, count = 0;
    int fd = target->memory_fd;
    TRY(memory_read(fd, target->agent + offsetof(struct agent, callers), &list, sizeof list));
    if (list)
        TRY(memory_read(fd, list, &count, sizeof count));
    if (!count || count > MAX_CALLERS)
        return NULL;
    vec_reserve(callers, count);
    callers->count = count;
    return memory_read(fd, list + offsetof(struct caller_list, items), callers->items,
                       count * sizeof(struct caller));
}

static struct error *store(struct target *target, const struct module *near, struct mapper *mapper,
                           const struct strbuf *bytes, uint64_t *remote_addr)
{
    TRY(code_arenas_reserve(target, near->object, near->bias, bytes->length, mapper, remote_addr));
    TRY(target_store_ledger(target));
    return target_write_code(target, *remote_addr, bytes->bytes, bytes->length);
}

static bool share_calls(const struct callers *others, struct caller *caller)
{
    vec_each (other, others) {
        if (other->file == caller->file) {
            caller->calls = other->calls;
            caller->call_count = other->call_count;
            return true;
        }
    }
    return false;
}

static struct error *find_calls(struct object *object)
{
    if (!object->has_import_calls)
        imports_find_calls(object->image, &object->import_calls);
    object->has_import_calls = true;
    return image_check(object->image);
}

static struct error *store_calls(struct target *target, const struct module *module,
                                 struct mapper *mapper, struct caller *caller)
{
    TRY(find_calls(module->object));
    scoped_strbuf table = {0};
    uint64_t start = caller->start - module->bias;
    vec_each (call, &module->object->import_calls) {
        uint64_t return_offset = call->return_address - start;
        int64_t slot_offset = (int64_t)(call->slot - start);
        struct slot_call row = {(uint32_t)return_offset, (int32_t)slot_offset};
        if (row.return_offset == return_offset && row.slot_offset == slot_offset)
            strbuf_add_bytes(&table, &row, sizeof row);
    }
    caller->call_count = table.length / sizeof(struct slot_call);
    return table.length ? store(target, module, mapper, &table, &caller->calls) : NULL;
}

static struct error *publish(struct target *target, const struct module *near,
                             struct mapper *mapper, const struct callers *callers)
{
    if (callers->count > MAX_CALLERS)
        return error_new("more than the limit of %d objects match", MAX_CALLERS);
    scoped_strbuf list = {0};
    strbuf_add_bytes(&list, &(uint64_t){callers->count}, sizeof(uint64_t));
    struct range spans[CALLER_SPANS] = {0};
    vec_each (caller, callers) {
        strbuf_add_bytes(&list, caller, sizeof *caller);
        struct range *span = &spans[caller->key % CALLER_SPANS];
        span->start = span->end && span->start < caller->start ? span->start : caller->start;
        span->end = span->end > caller->end ? span->end : caller->end;
    }
    uint64_t remote_addr;
    TRY(store(target, near, mapper, &list, &remote_addr));
    TRY(target_set(target, callers, remote_addr));
    return memory_write(target->memory_fd, target->agent + offsetof(struct agent, caller_spans),
                        spans, sizeof spans);
}

struct error *callers_update(struct target *target, const struct modules *modules,
                             struct mapper *mapper)
{
    if (!modules->count || !plan_names_callers(modules->probes->plan))
        return NULL;
    scoped_vec struct callers old = {0};
    scoped_vec struct callers now = {0};
    TRY(read_list(target, &old));
    vec_each (module, modules) {
        struct image *image = module->object->image;
        struct range code = find_code(image);
        vec_each (key, &module->object->plan->caller_keys) {
            struct caller caller = {*key, code.start + module->bias, code.end + module->bias,
                                    .file = (uintptr_t)image};
            if (!share_calls(&old, &caller) && !share_calls(&now, &caller))
                TRY(store_calls(target, module, mapper, &caller));
            vec_push(&now, caller);
        }
    }
    bool is_same = old.count == now.count &&
                   (!now.count || memcmp(old.items, now.items, now.count * sizeof *now.items) == 0);
    return is_same ? NULL : publish(target, modules->items, mapper, &now);
}

struct caller_rows {
    VEC_OF(struct caller_row);
};

// A few names are quicker to look for than all the calls of an object.
static bool may_call(const struct object *object, const struct map *names)
{
    enum { FEW_NAMES = 16 };
    if (names->count > FEW_NAMES || object->plan->routed_names.count)
        return true;
    map_each (entry, names)
        if (image_imports(object->image, entry->bytes))
            return true;
    return false;
}

static struct error *has_table(const struct target *target, const struct strbuf *table, bool *has)
{
    uint64_t remote_addr;
    TRY(memory_read(target->memory_fd, target->agent + offsetof(struct agent, named_calls),
                    &remote_addr, sizeof remote_addr));
    scoped_free char *old = xcalloc(table->length, 1);
    *has = remote_addr &&
           !error_discard(memory_read(target->memory_fd, remote_addr, old, table->length)) &&
           memcmp(old, table->bytes, table->length) == 0;
    return NULL;
}

struct error *callers_update_names(struct target *target, const struct modules *modules,
                                   struct mapper *mapper)
{
    scoped_map names = {0};
    vec_each (module, modules)
        vec_each (name, &module->object->plan->routed_names)
            map_put_text(&names, *name, module);
    if (!names.count)
        return NULL;
    scoped_vec struct caller_rows rows = {0};
    vec_each (module, modules) {
        // The calls of a file that has changed stay unknown.
        if (!may_call(module->object, &names) || error_discard(find_calls(module->object)))
            continue;
        vec_each (call, &module->object->import_calls)
            if (map_get_text(&names, call->name))
                vec_push(&rows, (struct caller_row){call->return_address + module->bias,
                                                    callers_name_key(call->name)});
    }
    if (!rows.count)
        return target_set(target, named_calls, 0);
    address_sort(rows.items, rows.count, sizeof *rows.items, offsetof(struct caller_row, key));
    scoped_strbuf table = {0};
    strbuf_add_bytes(&table, &(struct caller_table){.count = rows.count},
                     sizeof(struct caller_table));
    strbuf_add_bytes(&table, rows.items, rows.count * sizeof *rows.items);
    bool is_same;
    TRY(has_table(target, &table, &is_same));
    if (is_same)
        return NULL;
    uint64_t remote_addr;
    TRY(store(target, modules->items, mapper, &table, &remote_addr));
    return target_set(target, named_calls, remote_addr);
}
