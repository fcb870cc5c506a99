// The windows of an image: the runs of instructions that move to new code to make room for a jump.
//
// Nothing may enter a window except at its first byte. A direct branch that does is redirected: a
// long one in place, a short one by moving it too, or through an island. An island is a long jump
// in bytes that never run, and also serves a window that has room only for a short jump. Those
// bytes are padding, or else the spare ones of a donor: a window made longer for the purpose.
#pragma once

#include "arch/x86_64/code.h"
#include "base/arena.h"
#include "image/go_table.h"

struct island {
    uint64_t address; // 0 for none
    uint64_t donor;   // an instruction of the window that holds it, or 0 in padding
};

struct moved {
    struct instruction instruction;
    // Offsets in the new code: the entry preludes, the other preludes, and the instruction.
    uint32_t entry_offset, loop_offset, copy_offset;
    bool needs_alias; // see relocate_with_alias()
};

// Never changed while planning: a window that grows is replaced.
struct window {
    uint64_t address, end;
    struct island island;
    struct moved *moved;
    size_t count;
    bool is_last_in_place; // the jump spares it, so the new code goes back to it after its preludes
    bool has_no_jump;      // every way into it is redirected instead
    const uint64_t *intruders; // the branches that lead inside
    size_t intruder_count;

    unsigned visit; // when `phase` was worked out
    uint32_t phase;
};

struct redirect {
    struct instruction branch;
    struct island island;
    uint64_t loop_head; // where the entry prelude is that it must skip, or 0
};

// A window is listed under each block of the code in which one of its instructions starts. It hides
// the older ones there that it has replaced.
enum { WINDOW_BLOCK_SIZE = 128 };

struct window_link {
    struct window *window;
    uint32_t older;      // the number of the one before it in its block, from 1; or 0
    uint8_t first, last; // the offsets in the block between which it lies
};

struct window_change;

struct windows {
    struct code *code;
    bool keeps_calls; // in place, for a shadow stack
    struct go_table go_table;
    struct arena arena;
    vec(struct window_link) links;
    uint32_t *newest_links; // for each block of the code, as in `older`
    struct map redirects;   // by branch; one that has since moved needs no write
    struct marks jump_bytes, island_bytes;
    struct marks exits;       // where the code of earlier plans may still go back to
    struct marks go_red_zone; // where Go has a value below the stack pointer

    vec(struct window_change) changes; // of the site being planned, to take back if it fails
    const char *refusal;
    unsigned attempts_left, visit;
};

void windows_init(struct windows *windows, struct code *code);
void windows_fini(struct windows *windows);

// These three note each change in `changes`, and the last undoes all but the first `kept` of those.
void windows_put(struct windows *windows, struct window *window);
void windows_put_redirect(struct windows *windows, struct redirect *redirect);
void windows_claim(struct windows *windows, struct marks *marks, uint64_t start, size_t size);
void windows_take_back(struct windows *windows, size_t kept);

// The usual reasons to refuse a site.
extern const char windows_too_short[], windows_entered[];

// The first obstacle is the one to report: it is that of the plainest window.
static inline bool windows_refuse(struct windows *windows, const char *reason)
{
    windows->refusal = windows->refusal ? windows->refusal : reason;
    return false;
}

// The window that has an instruction at this address, or NULL.
struct window *windows_at(const struct windows *windows, uint64_t instruction);

// The order of writes: a jump lands after its island, and after all its intruders are dealt with.
// Call windows_start_ordering() after any change. NO_PHASE means that no order is sound.
enum { NO_PHASE = INT32_MAX };
void windows_start_ordering(struct windows *windows);
uint32_t window_phase(struct windows *windows, struct window *window);
uint32_t island_phase(struct windows *windows, struct island island);
uint32_t redirect_phase(struct windows *windows, const struct redirect *redirect);
