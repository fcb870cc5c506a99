// The instructions of one of the Go runtime's functions, in the order of their addresses.
#pragma once

#include "arch/x86_64/instruction.h"
#include "image/go_table.h"

struct go_listing {
    const uint8_t *bytes; // NULL if there is no such function
    uint64_t address, left;
};

// `index` is as for go_table_find().
struct go_listing go_listing_find(const struct go_table *table, const char *name, uint64_t *index);
bool go_listing_next(struct go_listing *listing, struct instruction *instruction);
