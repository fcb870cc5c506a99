#include "inject/patches.h"

#include "image/address.h"
#include "inject/patches_build.h"
#include "process/memory.h"

#include <string.h>

struct error *patches_prepare(struct target *target, const struct object *object,
                              struct stub_target stubs, struct mapper *mapper, size_t *number)
{
    for (*number = 0; *number < target->batches.count; ++*number)
        if (target->batches.items[*number].object_key == object->key &&
            target->batches.items[*number].bias == stubs.bias)
            return NULL;
    if (target->batches.count == LEDGER_MAX_BATCHES)
        return error_new("the process has reached graft's limit of %d loaded objects",
                         LEDGER_MAX_BATCHES);
    struct patch_batch batch = {.object_key = object->key, .bias = stubs.bias};
    scoped(error) failure = patches_build(target, object, &stubs, mapper, &batch);
    if (!failure)
        vec_push(&target->batches, batch);
    TRY(target_store_ledger(target));
    return take(failure);
}

struct error *patches_read_writes(const struct target *target, const struct patch_batch *batch,
                                  struct writes *writes)
{
    const struct mapping *arena = maps_at(&target->maps, batch->writes_addr);
    uint64_t size = batch->write_count * sizeof(struct patch_write);
    if (size > batch->end_addr - batch->writes_addr ||
        (arena && size > arena->end - batch->writes_addr))
        return error_new("it has overwritten graft's records of it");
    vec_reserve(writes, batch->write_count);
    writes->count = batch->write_count;
    TRY(memory_read(target->memory_fd, batch->writes_addr, writes->items, size));
    vec_each (write, writes)
        if (write->size > PATCH_MAX_WRITE)
            return error_new("it has overwritten graft's records of it");
    return NULL;
}

struct error *patches_read_units(const struct target *target, size_t number,
                                 const struct object *object, struct units *units)
{
    const struct patch_batch *batch = &target->batches.items[number];
    scoped_vec struct writes writes = {0};
    TRY(patches_read_writes(target, batch, &writes));
    bool is_sound = object->patches && writes.count == patch_set_write_count(object->patches);
    vec_each (write, &writes)
        is_sound &= image_bytes(object->image, write->remote_addr - batch->bias, write->size) &&
                    write->size;
    if (!is_sound)
        return error_new("it has overwritten graft's records of it");
    units_init(units, object, batch->bias, writes);
    writes.items = NULL;
    return NULL;
}

bool patches_are_present(const struct target *target, const struct patch_batch *batch)
{
    scoped_vec struct writes writes = {0};
    return error_discard(patches_read_writes(target, batch, &writes)) ||
           text_take_census(target, &writes).is_present;
}

static struct error *add_to_semaphores(const struct target *target, const struct patch_batch *batch,
                                       int change)
{
    uint64_t list_addr = batch->writes_addr + batch->write_count * sizeof(struct patch_write);
    for (uint32_t i = 0; i < batch->semaphore_count; i++) {
        uint64_t remote_addr;
        uint16_t count;
        TRY(memory_read(target->memory_fd, list_addr + i * sizeof remote_addr, &remote_addr,
                        sizeof remote_addr));
        TRY(memory_read(target->memory_fd, remote_addr, &count, sizeof count));
        count = (uint16_t)(count + change < 0 ? 0 : count + change);
        TRY(memory_write(target->memory_fd, remote_addr, &count, sizeof count));
    }
    return NULL;
}

static struct error *move_out_of_windows(const struct patch_batch *batch, const struct units *units,
                                         struct stop_all *stopped)
{
    const struct patch_set *patches = units->object->patches;
    for (size_t i = 0, offset; stopped && i < stopped->positions.count; i++) {
        struct position *position = &stopped->positions.items[i];
        uint64_t address = position->pc - batch->bias;
        const struct unit *unit = units_at(units, position->pc - position->rewind);
        if (unit && unit->is_out)
            continue;
        if (patch_set_moved(patches, address, &offset))
            TRY(stop_all_move(stopped, position, batch->code_addr + offset));
        else if (position->rewind && patch_set_moved(patches, address - position->rewind, &offset))
            TRY(stop_all_move(stopped, position, batch->code_addr + offset + position->rewind));
    }
    return NULL;
}

// A thread may stand on a jump that graft put into padding.
static struct error *move_off_jumps(const struct target *target, const struct writes *writes,
                                    struct stop_all *stopped)
{
    vec_each (position, &stopped->positions) {
        if (position->rewind) // it goes on from the system call before the jump
            continue;
        vec_each (write, writes) {
            uint8_t now[PATCH_MAX_WRITE];
            uint64_t jump_target = patch_write_leads(write, position->pc);
            if (jump_target && target_is_in_arenas(&target->ledger, jump_target) &&
                !error_discard(memory_read(target->memory_fd, position->pc, now, write->size)) &&
                memcmp(now, write->bytes, write->size) == 0)
                TRY(stop_all_move(stopped, position, jump_target));
        }
    }
    return NULL;
}

struct error *patches_settle(struct target *target, size_t number, const struct units *units,
                             struct stop_all *stopped)
{
    scoped_vec struct writes to_undo = {0}, to_apply = {0};
    units_list_changes(units, &to_undo, &to_apply);
    if (stopped)
        TRY(move_off_jumps(target, &to_undo, stopped));
    TRY(text_undo(target, &to_undo));
    if (to_apply.count)
        TRY(move_out_of_windows(&target->batches.items[number], units, stopped));
    return text_apply(target, &to_apply);
}

static bool is_still_mapped(const struct target *target, uint64_t remote_addr)
{
    scoped_maps now = {0};
    const struct mapping *before = maps_at(&target->maps, remote_addr);
    const struct mapping *mapping =
        error_discard(maps_read(target->tid, &now)) ? NULL : maps_at(&now, remote_addr);
    return before && mapping && mapping->inode == before->inode;
}

static struct error *check_resume_hook(const struct patch_batch *batch, const struct units *units)
{
    const struct resume_hook *hook = &units->object->resume_hook;
    const struct unit *unit = units_at(units, hook->preemption.tail + batch->bias);
    if (hook->preemption.tail && unit && unit->is_out)
        return error_new("something else has changed its runtime.asyncPreempt");
    return resume_hook_check(hook, batch->bias, units->writes.items);
}

struct error *patches_install(struct target *target, size_t number, struct units *units,
                              struct stop_all *stopped)
{
    struct patch_batch *batch = &target->batches.items[number];
    units_inspect(units, target);
    // The library may have been unloaded since the plan was made.
    bool is_there = false, is_whole = true;
    vec_each (unit, units) {
        is_there |= !unit->is_absent && !unit->is_changed;
        is_whole &= !unit->is_absent;
    }
    if (!units->count || !is_whole ||
        (!is_there && !units->object->role.is_main &&
         !is_still_mapped(target, units->items->address)))
        return error_new("its code is not mapped as its file has it");
    units_close(units);
    if (stopped)
        TRY(check_resume_hook(batch, units));
    batch->patched = (struct range){units->items->address, vec_last(units)->end};
    batch->inode = maps_at(&target->maps, batch->patched.start)->inode;
    batch->has_only_hooks = !units->object->function_count && !units->object->site_count;
    batch->is_live = true;
    TRY(target_store_ledger(target));
    TRY(patches_settle(target, number, units, stopped));
    return add_to_semaphores(target, batch, 1);
}

// The file that the jumps were copied to keeps them, whatever is written over its pages.
static bool is_copied_to_file(const struct target *target, const struct patch_batch *batch)
{
    vec_each (mapping, &target->maps)
        if (mapping->address < batch->patched.end && mapping->end > batch->patched.start &&
            mapping->is_executable && mapping->inode && mapping->inode != batch->inode)
            return true;
    return false;
}

struct error *patches_remove(struct target *target, size_t number, struct stop_all *stopped)
{
    struct patch_batch *batch = &target->batches.items[number];
    scoped_vec struct writes writes = {0};
    TRY(patches_read_writes(target, batch, &writes));
    struct text_census census = text_take_census(target, &writes);
    const struct mapping *mapping = maps_at(&target->maps, batch->patched.start);
    bool is_loaded =
        census.is_present || (mapping && maps_is_code(mapping) && mapping->inode == batch->inode);
    if (is_loaded && (census.is_changed || is_copied_to_file(target, batch))) {
        target->ledger.is_rewritten = true;
        TRY(target_store_ledger(target));
    }
    if (census.is_present && census.is_shared)
        return error_new("it has moved them to shared memory, which graft does not write");
    TRY(move_off_jumps(target, &writes, stopped));
    TRY(text_undo(target, &writes));
    if (is_loaded)
        TRY(add_to_semaphores(target, batch, -1));
    batch->is_live = false;
    return target_store_ledger(target);
}
