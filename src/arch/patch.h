// Plans the jumps that divert a program into probes. It reads an image and touches no process.
//
// A jump overwrites a window of whole instructions, which move to new code. For each site the new
// code has a gap, the prelude, which the caller fills; a prelude falls through at its end. Sites at
// one address run in the order given, entries first.
#pragma once

#include "arch/unwind_rows.h"
#include "image/address.h"
#include "image/image.h"

enum site_kind {
    SITE_ENTRY,       // runs when the function is entered, and not when it loops back to its start
    SITE_INSTRUCTION, // runs each time before the instruction
    SITE_SYSCALL,     // the same, but leaves the instruction in place wherever it can
};

struct site {
    uint64_t address; // the file's own
    enum site_kind kind;
    uint32_t prelude_size;
    // Between these two offsets the prelude has the stack pointer `depth` bytes lower.
    struct {
        uint8_t from, to, depth;
    } dip;
};

// The plan for all sites of one image. It does not depend on where the image is loaded.
struct patch_set;

// Where two sites can't both be had, the earlier one wins. The image must outlive the set.
struct patch_set *patch_set_new(struct image *image, const struct site *sites, size_t count);
// For a set that replaces `previous`, of the same image, in a running process. A thread may still
// be in the code of that set or an earlier one, so no window covers a place that they jump back to.
struct patch_set *patch_set_new_after(struct image *image, const struct site *sites, size_t count,
                                      const struct patch_set *previous);
void patch_set_free(struct patch_set *set);
DEFINE_SCOPED(patch_set)

// Why site number `site` can't be patched, or NULL.
const char *patch_set_refusal(const struct patch_set *set, size_t site);

size_t patch_set_code_size(const struct patch_set *set);
size_t patch_set_prelude_offset(const struct patch_set *set, size_t site);

const struct unwind_rows *patch_set_unwind_rows(const struct patch_set *set);
// Adds, in order, where jumps go into padding.
void patch_set_list_islands(const struct patch_set *set, uint64_t bias, struct addresses *islands);

enum { PATCH_MAX_WRITE = 8 };

// A change to the program's own code. Writes of one phase may land in any order, and the program is
// sound after each, provided that all lower phases have landed. They are undone in reverse.
struct patch_write {
    uint64_t remote_addr;
    uint8_t bytes[PATCH_MAX_WRITE], original[PATCH_MAX_WRITE];
    uint8_t size;
    uint32_t phase;
};

size_t patch_set_write_count(const struct patch_set *set);

// Fills `code` and `writes` (by phase, then address) for an image loaded at `bias`, with the new
// code at `code_addr`. Fails if that is beyond patch_reach() of any part of the image.
MUST_USE struct error *patch_set_emit(const struct patch_set *set, uint64_t bias,
                                      uint64_t code_addr, uint8_t *code,
                                      struct patch_write *writes);
uint64_t patch_reach(void);

// For a thread stopped at file address `address`: whether it must move before the writes land, and
// to which offset of the new code. Moving is sound even if they never do.
bool patch_set_moved(const struct patch_set *set, uint64_t address, size_t *code_offset);
// Before the writes are undone, a thread that is stopped on one, as on a jump in padding, must take
// it. Returns where `write` leads a thread at `remote_addr`, or 0.
uint64_t patch_write_leads(const struct patch_write *write, uint64_t remote_addr);
