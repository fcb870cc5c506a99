// The unwind entries (FDEs) of .eh_frame. They give the bounds of functions in a stripped file, the
// shape of a function's frame, and the places where exceptions land. Damaged ones are left out.
#pragma once

#include "image/address.h"
#include "image/image.h"

// DW_CFA_ instructions.
struct unwind_rules {
    const uint8_t *bytes;
    size_t size;
};

struct unwind_entry {
    uint64_t address, size;

    uint64_t handlers_address; // of its LSDA, or 0
    struct unwind_rules common_rules, own_rules;
    bool is_signal_frame;
};

// By address.
const struct unwind_entry *unwind_entries(struct image *image, size_t *count);
const struct unwind_entry *unwind_entry_at(struct image *image, uint64_t address);

// Whether its rules ever change. Hand-written code often has an entry that says nothing.
bool unwind_has_own_rules(const struct unwind_entry *entry);

// Adds the landing pads of an entry. Returns false if its table can't be read.
bool unwind_find_landing_pads(const struct image *image, const struct unwind_entry *entry,
                              struct addresses *pads);

// Where the frame is when the instruction at some address is about to run.
struct unwind_frame {
    unsigned base_register; // a DWARF number; the CFA is its value plus `base_offset`
    int64_t base_offset;
    bool is_return_in_frame; // the return address is in memory, at the CFA plus `return_offset`
    int64_t return_offset;
};

// Returns false if no entry covers `address`, or its CFA is not a register plus an offset.
bool unwind_frame_at(struct image *image, uint64_t address, struct unwind_frame *frame);
