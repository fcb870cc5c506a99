// Under a filter that forbids a kernel copy, arguments point at the heap and at nothing.
// build: cc -O2 -g {variant} {src} -o {out}
// variant: dynamic
// variant: static -static
// trace: note
// expect: note calls=6 returns=6
#include "../case.h"
#include "../seccomp.h"

#include <string.h>

TRACED const char *note(const char *text)
{
    return text;
}

static void note_all(void)
{
    char *on_heap = strdup("heap");
    CHECK(note(on_heap) == on_heap);
    CHECK(note("literal")[0] == 'l');
    CHECK(note((const char *)8) == (const char *)8);
    free(on_heap);
}

int main(void)
{
    note_all();
    confine(0);
    note_all();
}
