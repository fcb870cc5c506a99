// Passes strings and structs from the heap, first to the kernel's copy and then to the cache.
#include "cached.h"

enum { PAGES_TO_SAME_TAG = 1 << 15 };

struct item {
    char mark;
    long id;
    const char *name;
    struct {
        short low, high;
    } range;
};

TRACED int take(const struct item *item, const char *text, int number)
{
    __asm__ volatile("" : : "r"(item), "r"(text), "r"(number) : "memory");
    return 3;
}

static void pass_all(char *pages)
{
    char *border = pages + PAGE, *end = pages + 2L * PAGE;
    for (int length = 0; length < 20; length++) {
        for (int before = 0; before <= length + 1; before++) {
            char *text = memset(border - before, 'a', length);
            text[length] = 0;
            checked(text);
        }
        char *last = memset(end - length - 1, 'a', length);
        last[length] = 0;
        checked(last);
    }
    checked(memset(end - 3, 'a', 3));
    checked(memset(pages, 'a', 300));
    checked(strcpy(pages, "a*b"));
    checked(NULL);
    checked(end);
    checked((char *)((unsigned long)pages | 1UL << 63));
    checked(pages + (long)PAGES_TO_SAME_TAG * PAGE);

    struct item *item = (struct item *)(border - 16);
    const char *names[] = {strcpy(pages, "name"), "literal", NULL, end};
    for (int i = 0; i < 4; i++) {
        *item = (struct item){'m', 1L << 40, names[i], {-1, 2}};
        take(item, names[3 - i], i);
    }
    take(NULL, pages, 4);
    take((struct item *)(end - 8), pages, 5);
    take((struct item *)-8L, pages, 6);
}

int main(int argc, char **argv)
{
    watch_syscalls();
    char *pages = map_pages(PAGES_TO_SAME_TAG + 2);
    CHECK(!mprotect(pages + 2L * PAGE, (long)PAGES_TO_SAME_TAG * PAGE, PROT_NONE));
    if (strcmp(argv[1], "kernel") == 0) {
        CHECK(!mprotect(map_pages(1), PAGE, PROT_READ | PROT_EXEC));
    } else {
        await_cached(pages);
        await_cached(pages + PAGE);
        struct item *item = (struct item *)pages;
        while (!MAKES_NO_SYSCALL(take(item, pages, -1)))
            continue;
    }
    pass_all(pages);
}
