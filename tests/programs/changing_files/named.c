// A program or library whose builds differ only in the names FUNCTION, CALLER and PARAMETER.
// PADDING makes the file too large for graft to copy at once.
#include <stdio.h>

#define TRACED __attribute__((noipa))

FILE *stream; // a type for dwz to share

#ifdef PADDING
const char padding[PADDING] = {1};
#endif

static TRACED int FUNCTION(int PARAMETER)
{
    return PARAMETER + 1;
}

static TRACED int CALLER(int value)
{
    return FUNCTION(value) - 2;
}

TRACED int enter(void)
{
    return CALLER(1) * 3;
}

int main(void)
{
    return enter();
}
