#include "image/go_pointers.h"

#include <string.h>

enum { WORD = sizeof(uint64_t), MAX_PLACES = 8 };

struct relocations {
    const uint8_t *at;
    size_t left;
};

static struct relocations list_relocations(const struct image *image)
{
    size_t size = image_dynamic_value(image, DT_RELASZ);
    const uint8_t *table = image_bytes(image, image_dynamic_value(image, DT_RELA), size);
    return (struct relocations){table, table ? size / sizeof(Elf64_Rela) : 0};
}

// The next relocation that names no symbol, and so adds only the bias.
static bool next_relative(struct relocations *list, Elf64_Rela *relocation)
{
    while (list->left) {
        memcpy(relocation, list->at, sizeof *relocation);
        list->at += sizeof *relocation;
        list->left--;
        if (!ELF64_R_SYM(relocation->r_info))
            return true;
    }
    return false;
}

bool go_pointers_read(const struct image *image, uint64_t address, size_t count, uint64_t *words)
{
    const uint8_t *bytes = image_bytes(image, address, count * WORD);
    if (!bytes)
        return false;
    memcpy(words, bytes, count * WORD);
    Elf64_Rela relocation;
    for (struct relocations list = list_relocations(image); next_relative(&list, &relocation);)
        if (relocation.r_offset - address < count * WORD)
            words[(relocation.r_offset - address) / WORD] = (uint64_t)relocation.r_addend;
    return true;
}

void go_pointers_find(const struct image *image, uint64_t target, struct addresses *places)
{
    Elf64_Rela relocation;
    for (struct relocations list = list_relocations(image); next_relative(&list, &relocation);)
        if ((uint64_t)relocation.r_addend == target && places->count < MAX_PLACES)
            vec_push(places, relocation.r_offset);

    const struct region *region = image_find_region(image, ".go.module");
    region = region ? region : image_find_region(image, ".noptrdata");
    for (size_t at = 0; region && at + WORD <= region->size; at += WORD)
        if (memcmp(region->bytes + at, &target, WORD) == 0 && places->count < MAX_PLACES)
            vec_push(places, region->address + at);
}
