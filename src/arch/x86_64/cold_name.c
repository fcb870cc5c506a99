#include "arch/x86_64/cold_name.h"

#include <string.h>

// clang's -fbasic-block-sections makes parts with other suffixes.
const char *cold_name_suffix(const char *name)
{
    name = strchr(name, '.');
    if (!name)
        return NULL;
    const char *suffix = strstr(name, ".cold");
    if (suffix && (!suffix[strlen(".cold")] || suffix[strlen(".cold")] == '.'))
        return suffix;
    return strstr(name, ".__part.");
}

bool is_cold_name(const char *name)
{
    return cold_name_suffix(name);
}
