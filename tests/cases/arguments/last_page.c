// Pointers into the last page of the address space, as small negative error codes are.
// build: gcc -O2 -g {src} -o {out}
// trace: look
// call: look {"text": "<unreadable>", "number": "<unreadable>"} -> 1
#include "keep.h"

KEEP int look(const char *text, const long *number)
{
    return text != (const char *)number;
}

int main(void)
{
    return look((const char *)-4000L, (const long *)-501L) != 1;
}
