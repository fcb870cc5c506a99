#include "inject/libc.h"

#include <string.h>

bool libc_is_in(struct image *image)
{
    return image_find_symbol(image, "__libc_start_main");
}

uint64_t libc_find_constructor(struct image *image)
{
    if (strcmp(image_facts(image)->name, "libc.so.6") != 0 || !image_find_symbol(image, "dlopen"))
        return 0;
    uint64_t address = 0;
    const uint8_t *first =
        image_bytes(image, image_dynamic_value(image, DT_INIT_ARRAY), sizeof address);
    if (first)
        memcpy(&address, first, sizeof address);
    return address;
}
