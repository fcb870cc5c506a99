#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { EXIT_OWN_FAILURE = 125 };

static void *checked(void *memory)
{
    if (!memory) {
        fputs("graft: out of memory\n", stderr);
        _exit(EXIT_OWN_FAILURE);
    }
    return memory;
}

// malloc() maps anything above 32 MiB apart from the heap, so this takes several pieces.
enum { PIECE_BYTES = 24 << 20, PIECES = 3 };
static uintptr_t piece_starts[PIECES];

static void advise_pieces(int advice)
{
    for (size_t i = 0; i < PIECES; i++)
        if (piece_starts[i])
            madvise((void *)(piece_starts[i] & -(uintptr_t)getpagesize()), PIECE_BYTES, advice);
}

void memory_use_huge_pages(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) < 0 || limit.rlim_cur != RLIM_INFINITY)
        return;
    mallopt(M_MMAP_THRESHOLD, PIECE_BYTES + PIECE_BYTES / 8);
    mallopt(M_TRIM_THRESHOLD, (PIECES + 1) * PIECE_BYTES);
    void *pieces[PIECES];
    for (size_t i = 0; i < PIECES; i++)
        piece_starts[i] = (uintptr_t)(pieces[i] = malloc(PIECE_BYTES));
    advise_pieces(MADV_HUGEPAGE);
    for (size_t i = 0; i < PIECES; i++)
        free(pieces[i]);
}

void memory_use_small_pages(void)
{
    advise_pieces(MADV_NOHUGEPAGE);
}

void memory_cleanup(void *variable)
{
    free(*(void **)variable);
}

void fd_cleanup(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count ? count : 1, size ? size : 1));
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *xformat(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}
