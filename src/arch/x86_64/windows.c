#include "arch/x86_64/windows.h"

#include "arch/x86_64/go_red_zone.h"
#include "arch/x86_64/shadow_stack.h"

// One step to take back.
struct window_change {
    enum { CHANGED_LINKS, CHANGED_REDIRECT, CHANGED_MARK } kind;
    struct marks *marks;
    uint64_t address;
    struct redirect *previous;
};

const char windows_too_short[] = "too short for a jump, with no spare bytes near it";
const char windows_entered[] = "other code enters the bytes that a jump would cover";

static uint32_t block_of(const struct windows *windows, uint64_t address)
{
    return (uint32_t)((address - windows->code->low) / WINDOW_BLOCK_SIZE);
}

struct window *windows_at(const struct windows *windows, uint64_t instruction)
{
    if (!windows->links.count || instruction - windows->code->low >= windows->code->size)
        return NULL;
    uint64_t offset = (instruction - windows->code->low) % WINDOW_BLOCK_SIZE;
    for (uint32_t number = windows->newest_links[block_of(windows, instruction)]; number;
         number = windows->links.items[number - 1].older) {
        const struct window_link *link = &windows->links.items[number - 1];
        if (offset < link->first || offset > link->last)
            continue;
        struct window *window = link->window;
        for (size_t i = 0; i < window->count; i++)
            if (window->moved[i].instruction.address == instruction)
                return window;
    }
    return NULL;
}

void windows_put(struct windows *windows, struct window *window)
{
    uint64_t low = windows->code->low, last = window->moved[window->count - 1].instruction.address;
    for (uint64_t from = window->address, to; from <= last; from = to + 1) {
        to = low + ((from - low) | (WINDOW_BLOCK_SIZE - 1));
        to = to < last ? to : last;
        uint32_t *newest = &windows->newest_links[block_of(windows, from)];
        vec_push(&windows->links,
                 (struct window_link){window, *newest, (uint8_t)((from - low) % WINDOW_BLOCK_SIZE),
                                      (uint8_t)((to - low) % WINDOW_BLOCK_SIZE)});
        *newest = (uint32_t)windows->links.count;
        vec_push(&windows->changes, (struct window_change){.kind = CHANGED_LINKS, .address = from});
    }
}

void windows_put_redirect(struct windows *windows, struct redirect *redirect)
{
    uint64_t address = redirect->branch.address;
    vec_push(&windows->changes,
             (struct window_change){.kind = CHANGED_REDIRECT,
                                    .address = address,
                                    .previous = map_get(&windows->redirects, address)});
    map_put(&windows->redirects, address, redirect);
}

void windows_claim(struct windows *windows, struct marks *marks, uint64_t start, size_t size)
{
    for (uint64_t address = start; address < start + size; address++) {
        if (!marks_has(marks, address))
            vec_push(
                &windows->changes,
                (struct window_change){.kind = CHANGED_MARK, .marks = marks, .address = address});
        marks_put(marks, address, true);
    }
}

void windows_take_back(struct windows *windows, size_t kept)
{
    while (windows->changes.count > kept) {
        const struct window_change *change = &windows->changes.items[--windows->changes.count];
        if (change->kind == CHANGED_MARK) {
            marks_put(change->marks, change->address, false);
        } else if (change->kind == CHANGED_REDIRECT) {
            map_put(&windows->redirects, change->address, change->previous);
        } else {
            const struct window_link *link = &windows->links.items[--windows->links.count];
            windows->newest_links[block_of(windows, change->address)] = link->older;
        }
    }
}

void windows_init(struct windows *windows, struct code *code)
{
    *windows = (struct windows){.code = code,
                                .keeps_calls = shadow_stack_is_possible(),
                                .jump_bytes = code_new_marks(code),
                                .island_bytes = code_new_marks(code),
                                .exits = code_new_marks(code)};
    windows->newest_links = xcalloc(code->size / WINDOW_BLOCK_SIZE + 1, sizeof(uint32_t));
    if (!image_facts(code->image)->is_go)
        return;
    windows->go_table = go_table_open(code->image);
    windows->go_red_zone = code_new_marks(code);
    go_red_zone_find(code, &windows->go_red_zone);
}

void windows_fini(struct windows *windows)
{
    arena_fini(&windows->arena);
    vec_fini(&windows->links);
    free(windows->newest_links);
    map_fini(&windows->redirects);
    marks_fini(&windows->jump_bytes);
    marks_fini(&windows->island_bytes);
    marks_fini(&windows->exits);
    marks_fini(&windows->go_red_zone);
    vec_fini(&windows->changes);
}
