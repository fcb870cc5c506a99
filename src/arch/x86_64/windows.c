#include "arch/x86_64/windows.h"

#include "arch/x86_64/go_red_zone.h"
#include "arch/x86_64/shadow_stack.h"

// One step to take back: an entry of a map, or else a mark.
struct window_change {
    struct map *map;
    struct marks *marks;
    uint64_t address;
    void *previous;
};

const char windows_too_short[] = "too short for a jump, with no spare bytes near it";
const char windows_entered[] = "other code enters the bytes that a jump would cover";

void windows_put(struct windows *windows, struct map *map, uint64_t address, void *value)
{
    vec_push(
        &windows->changes,
        (struct window_change){.map = map, .address = address, .previous = map_get(map, address)});
    map_put(map, address, value);
}

void windows_claim(struct windows *windows, struct marks *marks, uint64_t start, size_t size)
{
    for (uint64_t address = start; address < start + size; address++) {
        if (!marks_has(marks, address))
            vec_push(&windows->changes, (struct window_change){.marks = marks, .address = address});
        marks_put(marks, address, true);
    }
}

void windows_take_back(struct windows *windows, size_t kept)
{
    while (windows->changes.count > kept) {
        const struct window_change *change = &windows->changes.items[--windows->changes.count];
        if (change->marks)
            marks_put(change->marks, change->address, false);
        else if (change->previous)
            map_put(change->map, change->address, change->previous);
        else
            map_remove(change->map, change->address);
    }
}

void windows_init(struct windows *windows, struct code *code)
{
    *windows = (struct windows){.code = code,
                                .keeps_calls = shadow_stack_is_possible(),
                                .jump_bytes = code_new_marks(code),
                                .island_bytes = code_new_marks(code),
                                .exits = code_new_marks(code)};
    if (!image_facts(code->image)->is_go)
        return;
    windows->go_table = go_table_open(code->image);
    windows->go_red_zone = code_new_marks(code);
    go_red_zone_find(code, &windows->go_red_zone);
}

void windows_fini(struct windows *windows)
{
    arena_fini(&windows->arena);
    map_fini(&windows->by_instruction);
    map_fini(&windows->redirects);
    marks_fini(&windows->jump_bytes);
    marks_fini(&windows->island_bytes);
    marks_fini(&windows->exits);
    marks_fini(&windows->go_red_zone);
    vec_fini(&windows->changes);
}
