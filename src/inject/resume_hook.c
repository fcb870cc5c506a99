#include "inject/resume_hook.h"

#include <string.h>

struct detours {
    VEC_OF(struct go_detour);
};

// A plugin has a copy of the runtime too, but the loader binds it to the program's.
static bool shares_runtime(struct image *image)
{
    const struct symbol *symbol = image_find_symbol(image, "runtime.asyncPreempt2");
    return symbol && symbol->is_dynamic;
}

struct resume_hook resume_hook_plan(struct image *image, bool is_main)
{
    struct resume_hook hook = {0};
    if (!image_facts(image)->is_go)
        return hook;
    if (!is_main && shares_runtime(image))
        hook.obstacle = "it shares the Go runtime with another file";
    else if (!go_preemption_find(image, &hook.preemption))
        hook.obstacle = "it has no runtime.asyncPreempt that graft knows";
    return hook;
}

// The flags are live at the function's entry, and an entry probe changes them. A thread in a probe
// in the tail would be past the hook, with nothing to show it.
const char *resume_hook_refusal(const struct resume_hook *hook, uint64_t address)
{
    return address >= hook->preemption.start && address < hook->preemption.end
               ? "Go preempts and resumes goroutines there"
               : NULL;
}

static bool is_placed(const struct resume_hook *hook, const struct patch_set *set)
{
    return hook->preemption.tail && !patch_set_refusal(set, hook->site);
}

// By file address, and with offsets into the new code.
static void list_detours(const struct patch_set *set, struct detours *detours)
{
    vec_each (unwind_row, patch_set_unwind_rows(set)) {
        size_t offset;
        if ((!detours->count || unwind_row->address > vec_last(detours)->address) &&
            patch_set_moved(set, unwind_row->address, &offset))
            vec_push(detours, (struct go_detour){unwind_row->address, offset});
    }
}

size_t resume_hook_table_size(const struct resume_hook *hook, const struct patch_set *set)
{
    scoped_vec struct detours detours = {0};
    if (is_placed(hook, set))
        list_detours(set, &detours);
    return detours.count * sizeof(struct go_detour);
}

// Only a write that waits for no other can go first.
static void put_first(struct patch_write *writes, size_t count, uint64_t remote_addr)
{
    size_t at = 0;
    while (at < count && writes[at].remote_addr != remote_addr)
        at++;
    if (at == count || writes[at].phase)
        return;
    struct patch_write first = writes[at];
    memmove(writes + 1, writes, at * sizeof *writes);
    writes[0] = first;
    for (size_t i = 1; i < count; i++)
        writes[i].phase++;
}

void resume_hook_emit(const struct resume_hook *hook, const struct patch_set *set,
                      struct resume_hook_output output)
{
    if (!is_placed(hook, set))
        return;
    scoped_vec struct detours detours = {0};
    list_detours(set, &detours);
    for (size_t i = 0; i < detours.count; i++) {
        struct go_detour detour = {detours.items[i].address + output.bias,
                                   detours.items[i].new_addr + output.code_addr};
        memcpy(output.table + i * sizeof detour, &detour, sizeof detour);
    }
    go_preemption_write_prelude(&hook->preemption, output.table_addr, detours.count,
                                output.code + patch_set_prelude_offset(set, hook->site));
    put_first(output.writes, patch_set_write_count(set), hook->preemption.tail + output.bias);
}

struct error *resume_hook_check(const struct resume_hook *hook, uint64_t bias,
                                const struct patch_write *writes)
{
    const char *obstacle = hook->obstacle;
    if (hook->preemption.tail && writes[0].remote_addr != hook->preemption.tail + bias)
        obstacle = "runtime.asyncPreempt has no room for a hook";
    if (!obstacle)
        return NULL;
    return error_hint(error_new("a preempted goroutine could resume inside a jump: %s", obstacle),
                      "start the program under graft");
}
