#include "sinks/field_names.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

// Every name is written after a `_`, which readers remove; with it these would be keywords.
static bool is_reserved(const char *name)
{
    return !*name || !strcmp(name, "Bool") || !strcmp(name, "Complex") ||
           !strcmp(name, "Imaginary");
}

// Babeltrace also takes `_x` for a repeat of `x`, so names are compared without leading `_`.
const char *field_names_claim(struct field_names *names, const char *wanted, const char *suffix)
{
    char *base = arena_format(&names->arena, "%s%s", wanted, suffix);
    for (char *at = base; *at; at++)
        if (!isascii(*at) || !isalnum(*at))
            *at = '_';
    char *name = base;
    for (unsigned n = 2; is_reserved(name) || map_get_text(&names->taken, name + strspn(name, "_"));
         n++)
        name = arena_format(&names->arena, "%s_%u", base, n);
    map_put_text(&names->taken, name + strspn(name, "_"), name);
    return name;
}

void field_names_fini(struct field_names *names)
{
    map_fini(&names->taken);
    arena_fini(&names->arena);
}
