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

const char *field_names_plain(struct arena *arena, const char *name)
{
    char *plain = arena_strdup(arena, name);
    for (char *at = plain; *at; at++)
        if (!isascii(*at) || !isalnum(*at))
            *at = '_';
    return plain;
}

// Babeltrace also takes `_x` for a repeat of `x`, so names are compared without leading `_`.
const char *field_names_claim(struct field_names *names, const char *wanted, const char *suffix)
{
    const char *base =
        field_names_plain(&names->arena, arena_format(&names->arena, "%s%s", wanted, suffix));
    const char *name = base;
    for (unsigned n = 2; is_reserved(name) || map_get_text(&names->taken, name + strspn(name, "_"));
         n++)
        name = arena_format(&names->arena, "%s_%u", base, n);
    map_put_text(&names->taken, name + strspn(name, "_"), (void *)name);
    return name;
}

void field_names_fini(struct field_names *names)
{
    map_fini(&names->taken);
    arena_fini(&names->arena);
}
