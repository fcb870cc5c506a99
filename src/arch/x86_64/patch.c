// Lays out and writes the new code for the windows. For each moved instruction it has the entry
// preludes, then the other preludes, then the instruction; after the last, a jump back.
#include "arch/patch.h"

#include "arch/registers.h"
#include "arch/x86_64/references.h"
#include "arch/x86_64/relocate.h"
#include "arch/x86_64/window_search.h"
#include "image/unwind.h"

#include <string.h>

enum { WINDOW_ALIGNMENT = 16 };

struct site_outcome {
    const char *refusal;
    uint64_t address; // of the instruction that its prelude comes before
    size_t prelude_offset;
};

struct placed_site {
    uint64_t address;
    size_t number;
};

// A jump, or the distance of a branch, that leads from the program's code to the new code.
struct diversion {
    uint64_t address;
    uint64_t island; // where it leads; 0 for `code_offset`
    size_t code_offset;
    uint32_t phase;
    uint8_t size;
    bool is_distance, is_island;
};

struct placed_window {
    uint64_t address;
    struct window *window;
};

struct patch_set {
    struct windows windows;
    struct site_outcome *outcomes;
    vec(struct placed_window) placed;
    vec(struct diversion) diversions; // by address
    struct unwind_rows unwind_rows;
    size_t code_size;
};

// Assembly code can leave a label without a type, whether it names code or a table.
static bool may_be_data(struct code *code, const struct function *function)
{
    for (size_t i = 0; i < function->symbol_count; i++)
        if (function->symbols[i]->type != STT_NOTYPE)
            return false;
    return function->symbol_count && !unwind_entry_at(code->image, function->address) &&
           !references_is_branched_to(code, function);
}

static const struct function *function_starting_at(struct image *image, uint64_t address)
{
    const struct function *function = image_own_function_at(image, address);
    if (!function || function->address != address)
        function = image_function_at(image, address);
    return function && function->address == address ? function : NULL;
}

static const char *plan_site(struct windows *windows, const struct site *site, uint64_t *address)
{
    struct code *code = windows->code;
    if (image_facts(code->image)->has_text_relocations)
        return "its object has text relocations";
    struct instruction first, second;
    if (!code_find_start(code, site->address, &first))
        return code_chunk_at(code, site->address) ? "no instruction starts there"
                                                  : "it is not in the code";
    const struct function *holder = code_chunk_at(code, site->address)->function;
    if (holder && may_be_data(code, holder))
        return "it has no type and no caller, so it may be data";

    // An indirect branch must land on ENDBR64, which does nothing else.
    bool is_marked = first.mnemonic == ZYDIS_MNEMONIC_ENDBR64 &&
                     instruction_end(&first) < code_chunk_at(code, site->address)->end &&
                     code_find_start(code, instruction_end(&first), &second);
    *address = is_marked ? second.address : first.address;
    if (site->kind != SITE_ENTRY)
        return windows_add(windows, *address, NULL);

    const struct function *function = holder && holder->address == site->address
                                          ? holder
                                          : function_starting_at(code->image, site->address);
    struct function nameless = {.address = site->address,
                                .size = code_chunk_at(code, site->address)->end - site->address};
    return windows_add(windows, *address, function ? function : &nameless);
}

static const struct moved *find_moved(const struct patch_set *set, uint64_t address)
{
    const struct window *window = windows_at(&set->windows, address);
    const struct moved *moved = window ? window->moved : NULL;
    while (moved && moved->instruction.address != address)
        moved++;
    return moved;
}

static const struct moved *last_of(const struct window *window)
{
    return &window->moved[window->count - 1];
}

static bool stays(const struct window *window, const struct moved *moved)
{
    return window->is_last_in_place && moved == last_of(window);
}

// A signal handler may resume after a trap, so one is followed by a jump back too.
static bool needs_jump_back(const struct window *window)
{
    const struct instruction *last = &last_of(window)->instruction;
    return !window->is_last_in_place && !instruction_is_call(last) &&
           (instruction_continues(last) || last->flow == FLOW_TRAP);
}

// Where in the new code a branch leads; false if its target has not moved.
static bool find_destination(const struct patch_set *set, const struct instruction *branch,
                             size_t *offset)
{
    const struct redirect *redirect = map_get(&set->windows.redirects, branch->address);
    bool is_loop = redirect && redirect->loop_head;
    const struct moved *moved = find_moved(set, is_loop ? redirect->loop_head : branch->target);
    if (moved)
        *offset = is_loop ? moved->loop_offset : moved->entry_offset;
    return moved;
}

// What runs in the place of a moved instruction. Its size depends on none of the addresses.
static struct relocated make_copy(const struct window *window, const struct moved *moved,
                                  uint64_t at, uint64_t target, uint64_t bias)
{
    const struct instruction *instruction = &moved->instruction;
    if (stays(window, moved))
        return relocate_jump(at, bias + instruction->address, NEAR_JUMP_SIZE);
    if (moved->needs_alias)
        return relocate_with_alias(instruction, at, target, bias + instruction->address);
    return relocate_instruction(instruction, at, target, bias + instruction_end(instruction));
}

static void mark_depth(struct patch_set *set, size_t from, size_t to, uint64_t address,
                       int32_t depth)
{
    if (!depth)
        return;
    unwind_rows_add_stand_in(&set->unwind_rows, from, address, depth);
    unwind_rows_add_stand_in(&set->unwind_rows, to, address, 0);
}

static void lay_out(struct patch_set *set, const struct site *sites, size_t count)
{
    scoped_vec vec(struct placed_site) order = {0};
    vec_reserve(&order, count);
    for (int entries = 1; entries >= 0; entries--)
        for (size_t i = 0; i < count; i++)
            if (!set->outcomes[i].refusal && (sites[i].kind == SITE_ENTRY) == entries)
                vec_push(&order, (struct placed_site){set->outcomes[i].address, i});
    ADDRESS_SORT(&order);
    vec_reserve(&set->placed, set->windows.links.count);
    vec_each (link, &set->windows.links) {
        struct window *window = link->window;
        bool is_repeat = link > set->windows.links.items && link[-1].window == window;
        if (!is_repeat && windows_at(&set->windows, window->address) == window)
            vec_push(&set->placed, (struct placed_window){window->address, window});
    }
    ADDRESS_SORT(&set->placed);

    enum { TYPICAL_ROWS = 5 }; // of a window
    vec_reserve(&set->unwind_rows, TYPICAL_ROWS * set->placed.count);
    size_t offset = 0, next = 0;
    vec_each (placed, &set->placed) {
        const struct window *window = placed->window;
        offset += -offset % WINDOW_ALIGNMENT;
        for (struct moved *moved = window->moved; moved <= last_of(window); moved++) {
            uint64_t address = moved->instruction.address;
            moved->entry_offset = moved->loop_offset = (uint32_t)offset;
            unwind_rows_add_stand_in(&set->unwind_rows, offset, address, 0);
            for (; next < order.count && order.items[next].address == address; next++) {
                size_t number = order.items[next].number;
                set->outcomes[number].prelude_offset = offset;
                mark_depth(set, offset + sites[number].dip.from, offset + sites[number].dip.to,
                           address, sites[number].dip.depth);
                offset += sites[number].prelude_size;
                if (sites[number].kind == SITE_ENTRY)
                    moved->loop_offset = (uint32_t)offset;
            }
            moved->copy_offset = (uint32_t)offset;
            struct relocated copy = make_copy(window, moved, 0, 0, 0);
            for (unsigned i = 0; i < copy.push_count; i++)
                mark_depth(set, offset + copy.pushes[i].from, offset + copy.pushes[i].to, address,
                           sizeof(uint64_t));
            offset += copy.size;
        }
        unwind_rows_add_stand_in(&set->unwind_rows, offset, window->end, 0);
        offset += needs_jump_back(window) ? NEAR_JUMP_SIZE : 0;
    }
    set->code_size = offset;
}

static void divert(struct patch_set *set, struct diversion diversion, struct island island)
{
    diversion.island = island.address;
    vec_push(&set->diversions, diversion);
    if (island.address)
        vec_push(&set->diversions, (struct diversion){.address = island.address,
                                                      .code_offset = diversion.code_offset,
                                                      .phase = island_phase(&set->windows, island),
                                                      .size = NEAR_JUMP_SIZE,
                                                      .is_island = true});
}

static void list_diversions(struct patch_set *set)
{
    struct windows *windows = &set->windows;
    windows_start_ordering(windows);
    vec_reserve(&set->diversions, set->placed.count);
    vec_each (placed, &set->placed) {
        struct window *window = placed->window;
        if (window->has_no_jump)
            continue;
        divert(
            set,
            (struct diversion){.address = window->address,
                               .code_offset = window->moved->entry_offset,
                               .phase = window_phase(windows, window),
                               .size = window->island.address ? SHORT_JUMP_SIZE : NEAR_JUMP_SIZE},
            window->island);
    }
    map_each (entry, &windows->redirects) {
        const struct redirect *redirect = entry->value;
        const struct instruction *branch = &redirect->branch;
        const struct window *holder = windows_at(windows, branch->address);
        struct diversion diversion = {.address = branch->address + branch->field_offset,
                                      .phase = redirect_phase(windows, redirect),
                                      .size = branch->field_size,
                                      .is_distance = true};
        if (!holder && find_destination(set, branch, &diversion.code_offset))
            divert(set, diversion, redirect->island);
    }
    ADDRESS_SORT(&set->diversions);
}

// Marks where the new code of `previous`, and of the sets before it, goes back to the program's.
static void inherit_exits(struct marks *exits, const struct patch_set *previous)
{
    memcpy(exits->bits, previous->windows.exits.bits, exits->size / 8 + 1);
    vec_each (placed, &previous->placed) {
        const struct window *window = placed->window;
        for (const struct moved *moved = window->moved; moved <= last_of(window); moved++) {
            size_t offset = 0;
            if (stays(window, moved))
                marks_put(exits, moved->instruction.address, true);
            else if (instruction_is_direct(&moved->instruction) &&
                     !find_destination(previous, &moved->instruction, &offset))
                marks_put(exits, moved->instruction.target, true);
        }
        if (needs_jump_back(window) && !windows_at(&previous->windows, window->end))
            marks_put(exits, window->end, true);
    }
}

struct patch_set *patch_set_new_after(struct image *image, const struct site *sites, size_t count,
                                      const struct patch_set *previous)
{
    struct patch_set *set = xcalloc(1, sizeof *set);
    set->outcomes = xcalloc(count + 1, sizeof *set->outcomes);
    if (!count && !previous) // most programs have no site of their own, and need no analysis
        return set;
    windows_init(&set->windows, code_of(image));
    vec_reserve(&set->windows.links, count + count / 8);
    if (previous && previous->windows.code)
        inherit_exits(&set->windows.exits, previous);
    for (size_t i = 0; i < count; i++)
        set->outcomes[i].refusal = plan_site(&set->windows, &sites[i], &set->outcomes[i].address);
    lay_out(set, sites, count);
    list_diversions(set);
    return set;
}

struct patch_set *patch_set_new(struct image *image, const struct site *sites, size_t count)
{
    return patch_set_new_after(image, sites, count, NULL);
}

void patch_set_free(struct patch_set *set)
{
    if (!set)
        return;
    windows_fini(&set->windows);
    unwind_rows_fini(&set->unwind_rows);
    vec_fini(&set->placed);
    vec_fini(&set->diversions);
    free(set->outcomes);
    free(set);
}

const char *patch_set_refusal(const struct patch_set *set, size_t site)
{
    return set->outcomes[site].refusal;
}

size_t patch_set_code_size(const struct patch_set *set)
{
    return set->code_size;
}

size_t patch_set_prelude_offset(const struct patch_set *set, size_t site)
{
    return set->outcomes[site].prelude_offset;
}

const struct unwind_rows *patch_set_unwind_rows(const struct patch_set *set)
{
    return &set->unwind_rows;
}

void patch_set_list_islands(const struct patch_set *set, uint64_t bias, struct addresses *islands)
{
    vec_each (diversion, &set->diversions)
        if (diversion->is_island)
            vec_push(islands, diversion->address + bias);
}

size_t patch_set_write_count(const struct patch_set *set)
{
    return set->diversions.count;
}

uint64_t patch_reach(void)
{
    return INT32_MAX - RELOCATED_MAX_SIZE;
}

struct emitter {
    const struct patch_set *set;
    uint64_t bias, code_addr;
    uint8_t *code;
    bool is_out_of_reach;
};

// Returns the offset after the piece.
static size_t emit_piece(struct emitter *emitter, struct relocated piece)
{
    size_t offset = piece.address - emitter->code_addr;
    memcpy(emitter->code + offset, piece.bytes, piece.size);
    emitter->is_out_of_reach |= piece.is_out_of_reach;
    return offset + piece.size;
}

static size_t emit_window(struct emitter *emitter, const struct window *window)
{
    uint64_t bias = emitter->bias, code_addr = emitter->code_addr;
    size_t end = 0;
    for (const struct moved *moved = window->moved; moved <= last_of(window); moved++) {
        const struct instruction *instruction = &moved->instruction;
        uint64_t at = code_addr + moved->copy_offset, target = bias + instruction->target;
        size_t offset = 0;
        if (instruction_is_direct(instruction) &&
            find_destination(emitter->set, instruction, &offset))
            target = code_addr + offset;
        end = emit_piece(emitter, make_copy(window, moved, at, target, bias));
    }
    if (!needs_jump_back(window))
        return end;
    const struct moved *next = find_moved(emitter->set, window->end);
    uint64_t target = next ? code_addr + next->entry_offset : bias + window->end;
    return emit_piece(emitter, relocate_jump(code_addr + end, target, NEAR_JUMP_SIZE));
}

static struct patch_write emit_write(struct emitter *emitter, const struct diversion *diversion)
{
    struct patch_write write = {.remote_addr = emitter->bias + diversion->address,
                                .size = diversion->size,
                                .phase = diversion->phase};
    uint64_t target = diversion->island ? emitter->bias + diversion->island
                                        : emitter->code_addr + diversion->code_offset;
    struct relocated piece = diversion->is_distance
                                 ? relocate_distance(write.remote_addr, target, write.size)
                                 : relocate_jump(write.remote_addr, target, write.size);
    emitter->is_out_of_reach |= piece.is_out_of_reach;
    memcpy(write.bytes, piece.bytes, write.size);
    memcpy(write.original,
           image_bytes(emitter->set->windows.code->image, diversion->address, write.size),
           write.size);
    return write;
}

struct error *patch_set_emit(const struct patch_set *set, uint64_t bias, uint64_t code_addr,
                             uint8_t *code, struct patch_write *writes)
{
    struct emitter emitter = {set, bias, code_addr, code, false};
    size_t end = 0;
    vec_each (placed, &set->placed) {
        memset(code + end, OPCODE_INT3, placed->window->moved->entry_offset - end);
        end = emit_window(&emitter, placed->window);
    }
    size_t written = 0;
    for (uint32_t phase = 0; written < set->diversions.count; phase++)
        vec_each (diversion, &set->diversions)
            if (diversion->phase == phase)
                writes[written++] = emit_write(&emitter, diversion);

    if (emitter.is_out_of_reach)
        return error_new("the probes for %s are beyond the reach of its jumps",
                         image_facts(set->windows.code->image)->path);
    return NULL;
}

bool patch_set_moved(const struct patch_set *set, uint64_t address, size_t *code_offset)
{
    // The kernel restarts a system call by stepping back over it, so the copy must be there.
    enum { SYSCALL_SIZE = 2 };
    const struct moved *before = find_moved(set, address - SYSCALL_SIZE);
    if (before && before->instruction.flow == FLOW_SYSCALL &&
        before->instruction.size == SYSCALL_SIZE &&
        !stays(windows_at(&set->windows, before->instruction.address), before)) {
        *code_offset = before->copy_offset + SYSCALL_SIZE;
        return true;
    }
    const struct window *window = windows_at(&set->windows, address);
    const struct moved *moved = find_moved(set, address);
    if (!moved || moved == window->moved || stays(window, moved))
        return false;
    *code_offset = moved->entry_offset;
    return true;
}

uint64_t patch_write_leads(const struct patch_write *write, uint64_t remote_addr)
{
    return write->remote_addr == remote_addr
               ? registers_jump_target(write->bytes, write->size, remote_addr)
               : 0;
}
