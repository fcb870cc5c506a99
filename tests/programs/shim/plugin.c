// Calls add(): that of plain.c, or with OWN_ADD a namesake of its own.
#include "plain.h"

#ifdef OWN_ADD
long add(long a, long b)
{
    return a - b;
}
#endif

long use_add(long a, long b)
{
    return add(a, b) * 2;
}
