#include "inject/patch_units.h"

#include "arch/dependencies.h"
#include "process/memory.h"

#include <string.h>
#include <unistd.h>

enum { LONGEST_READ_BYTES = 256 * 1024 };

static void add_extent(struct units *units, uint64_t remote_addr, size_t size)
{
    struct unit unit = {.address = remote_addr, .end = remote_addr + size};
    const struct function *function =
        image_own_function_at(units->object->image, remote_addr - units->bias);
    if (function && image_bytes(units->object->image, function->address, function->size)) {
        unit.address = function->address + units->bias;
        if (unit.address + function->size > unit.end)
            unit.end = unit.address + function->size;
    }
    const struct unit *last = units->count ? vec_last(units) : NULL;
    if (!last || unit.address != last->address || unit.end > last->end)
        vec_push(units, unit);
}

static void merge_overlaps(struct units *units)
{
    ADDRESS_SORT(units);
    size_t kept = 0;
    vec_each (unit, units) {
        struct unit *last = kept ? &units->items[kept - 1] : NULL;
        if (!last || unit->address >= last->end)
            units->items[kept++] = *unit;
        else if (unit->end > last->end)
            last->end = unit->end;
    }
    units->count = kept;
}

void units_init(struct units *units, const struct object *object, uint64_t bias,
                struct writes writes)
{
    *units = (struct units){.object = object, .bias = bias, .writes = writes};
    vec_reserve(&units->places, writes.count);
    for (size_t i = 0; i < writes.count; i++) {
        vec_push(&units->places, (struct unit_place){writes.items[i].remote_addr, i, false});
        add_extent(units, writes.items[i].remote_addr, writes.items[i].size);
    }
    // A function whose callers are redirected has no write of its own.
    vec_each (site, &object->sites)
        add_extent(units, site->stub.address + bias, 1);
    merge_overlaps(units);
    ADDRESS_INDEX_INIT(&units->index, units);
    ADDRESS_SORT(&units->places);
    size_t next = 0;
    vec_each (unit, units) {
        unit->first = next;
        while (next < units->places.count && units->places.items[next].address < unit->end)
            next++;
        unit->count = next - unit->first;
    }
    vec_each (site, &object->sites) {
        struct unit *unit = units_at(units, site->stub.address + bias);
        unit->has_probe |= site->is_probe;
        unit->has_hook |= site->stub.role >= ROLE_ON_CALLER_CHECK;
    }
}

void units_fini(struct units *units)
{
    address_index_fini(&units->index);
    vec_fini(&units->places);
    vec_fini(&units->writes);
    vec_fini(units);
}

struct unit *units_at(const struct units *units, uint64_t remote_addr)
{
    size_t rank = ADDRESS_INDEX_RANK(&units->index, units, remote_addr);
    return rank && remote_addr < units->items[rank - 1].end ? &units->items[rank - 1] : NULL;
}

// `bytes` are the unit's in the process, and are used up.
static void judge(struct units *units, struct unit *unit, uint8_t *bytes)
{
    for (size_t i = unit->first; i < unit->first + unit->count; i++) {
        struct unit_place *place = &units->places.items[i];
        const struct patch_write *write = &units->writes.items[place->write];
        uint8_t *now = bytes + (place->address - unit->address);
        // A debugger runs the jump that its breakpoint hides.
        bool is_hidden = write->size > sizeof(uint32_t) && patch_is_breakpoint(*now);
        place->is_installed =
            memcmp(now + is_hidden, write->bytes + is_hidden, write->size - is_hidden) == 0;
        unit->installed_count += place->is_installed;
        if (place->is_installed || text_is_torn(write, now))
            memcpy(now, write->original, write->size);
        unit->is_changed |= memcmp(now, write->original, write->size) != 0;
    }
    size_t size = unit->end - unit->address;
    const uint8_t *in_file = image_bytes(units->object->image, unit->address - units->bias, size);
    if (!in_file || memcmp(bytes, in_file, size) == 0)
        return;
    for (size_t i = 0; i < size; i++)
        unit->is_changed |= bytes[i] != in_file[i] && !patch_is_breakpoint(bytes[i]);
}

static void note_mappings(struct unit *unit, const struct maps *maps)
{
    for (uint64_t address = unit->address; address < unit->end && !unit->is_absent;) {
        const struct mapping *mapping = maps_at(maps, address);
        unit->is_absent = !mapping;
        if (mapping) {
            unit->is_shared |= mapping->is_shared;
            unit->is_writable |= mapping->is_writable;
            address = mapping->end;
        }
    }
}

// The units from `first` on that one read can take in.
static size_t run_length(const struct unit *first, size_t left)
{
    size_t count = 1;
    while (count < left && !first->is_absent && !first[count].is_absent &&
           first[count].address - first[count - 1].end < (uint64_t)getpagesize() &&
           first[count].end - first->address < LONGEST_READ_BYTES)
        count++;
    return count;
}

void units_inspect(struct units *units, const struct target *target)
{
    vec_each (place, &units->places)
        place->is_installed = false;
    vec_each (unit, units) {
        *unit = (struct unit){unit->address,
                              unit->end,
                              unit->first,
                              unit->count,
                              .has_probe = unit->has_probe,
                              .has_hook = unit->has_hook};
        note_mappings(unit, &target->maps);
    }
    scoped_vec vec(uint8_t) bytes = {0};
    for (size_t at = 0, length; at < units->count; at += length) {
        struct unit *first = &units->items[at];
        length = run_length(first, units->count - at);
        size_t size = first[length - 1].end - first->address;
        vec_reserve(&bytes, size);
        bool is_absent =
            first->is_absent ||
            error_discard(memory_read(target->memory_fd, first->address, bytes.items, size));
        for (struct unit *unit = first; unit < first + length; unit++) {
            unit->is_absent = is_absent;
            if (!is_absent)
                judge(units, unit, bytes.items + (unit->address - first->address));
            unit->is_out = is_absent || unit->is_changed || unit->is_shared;
        }
    }
}

void units_close(struct units *units)
{
    size_t out_count = 0;
    vec_each (unit, units)
        out_count += unit->is_out;
    if (!out_count || out_count == units->count)
        return;
    scoped_vec struct dependencies dependencies = {0};
    dependencies_list(units->object->image, units->object->patches, units->bias,
                      units->writes.items, &dependencies);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        vec_each (dependency, &dependencies) {
            struct unit *user = units_at(units, dependency->user + units->bias);
            const struct unit *needed = units_at(units, dependency->needed + units->bias);
            if (user && needed && needed->is_out && !user->is_out)
                user->is_out = has_grown = true;
        }
    }
}

void units_list_changes(const struct units *units, struct writes *to_undo, struct writes *to_apply)
{
    scoped_free struct writes **lists = xcalloc(units->writes.count + 1, sizeof(struct writes *));
    vec_each (unit, units) {
        for (size_t i = unit->first; i < unit->first + unit->count; i++) {
            const struct unit_place *place = &units->places.items[i];
            if (unit->is_out && place->is_installed)
                lists[place->write] = to_undo;
            else if (!unit->is_out && !place->is_installed)
                lists[place->write] = to_apply;
        }
    }
    to_undo->count = to_apply->count = 0;
    for (size_t i = 0; i < units->writes.count; i++)
        if (lists[i])
            vec_push(lists[i], units->writes.items[i]);
}
