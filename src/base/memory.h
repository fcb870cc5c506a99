// Allocation, and release at the end of a scope. A failed allocation ends graft, so callers never
// check for one; a size that comes from outside must be checked before it gets here.
#pragma once

#include <stddef.h>

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, at + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

// `scoped(image) image = NULL;` calls image_free() when the variable leaves its scope.
#define scoped(type) __attribute__((cleanup(type##_cleanup))) struct type *
#define DEFINE_SCOPED(type)                                                                        \
    static inline void type##_cleanup(struct type **variable)                                      \
    {                                                                                              \
        if (*variable)                                                                             \
            type##_free(*variable);                                                                \
    }
#define scoped_free __attribute__((cleanup(memory_cleanup)))
#define scoped_fd __attribute__((cleanup(fd_cleanup))) int

// Hands a scoped pointer to a new owner.
#define take(variable)                                                                             \
    ({                                                                                             \
        __typeof__(variable) taken_ = (variable);                                                  \
        (variable) = NULL;                                                                         \
        taken_;                                                                                    \
    })

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

void memory_cleanup(void *variable);
void fd_cleanup(const int *fd);

#define NEVER_NULL __attribute__((returns_nonnull))

NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xrealloc(void *memory, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(1) char *xformat(const char *format, ...);
