// An arena owns many small objects that die together, such as the nodes of a tree.
// A zeroed arena is empty and ready.
#pragma once

#include "base/memory.h"

#include <stdarg.h>

struct arena {
    struct arena_block *newest;
    size_t used, capacity;
};

// Returns zeroed memory, aligned for any type.
NEVER_NULL void *arena_alloc(struct arena *arena, size_t count, size_t size);
NEVER_NULL void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size);
NEVER_NULL char *arena_strdup(struct arena *arena, const char *text);
NEVER_NULL char *arena_strndup(struct arena *arena, const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(2) char *arena_format(struct arena *arena, const char *format, ...);
NEVER_NULL __attribute__((format(printf, 2, 0))) char *
arena_vformat(struct arena *arena, const char *format, va_list arguments);
void arena_fini(struct arena *arena);

#define arena_new(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define scoped_arena __attribute__((cleanup(arena_fini))) struct arena
