#include "arch/x86_64/go_listing.h"

enum { MAX_FUNCTION_BYTES = 4096 };

struct go_listing go_listing_find(const struct go_table *table, const char *name, uint64_t *index)
{
    struct go_function function;
    if (!go_table_find(table, name, index, &function) || function.size > MAX_FUNCTION_BYTES)
        return (struct go_listing){0};
    return (struct go_listing){image_bytes(table->image, function.address, function.size),
                               function.address, function.size};
}

bool go_listing_next(struct go_listing *listing, struct instruction *instruction)
{
    if (!listing->bytes ||
        !instruction_decode(listing->bytes, listing->left, listing->address, instruction))
        return false;
    listing->bytes += instruction->size;
    listing->address += instruction->size;
    listing->left -= instruction->size;
    return true;
}
