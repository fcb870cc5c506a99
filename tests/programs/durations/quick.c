// Functions that take no time, whatever their values cost to record.
#include "quick.h"

#include <string.h>

static char long_text[LONG_TEXT_BYTES];

const char *make_text(void)
{
    return memset(long_text, 'x', sizeof long_text - 1);
}

long plain(long began_ns)
{
    return began_ns;
}

long takes_texts(long began_ns, const char *one, const char *other)
{
    return began_ns + (one == other);
}

const char *gives_text(long began_ns)
{
    return began_ns < 0 ? NULL : long_text;
}

__attribute__((noinline)) static long untraced(long began_ns)
{
    return began_ns + 1;
}

long jumps(long began_ns)
{
    static long (*volatile pointer)(long) = untraced;
    return pointer(began_ns);
}
