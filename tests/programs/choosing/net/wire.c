#include "wire.h"

static __attribute__((noinline)) int pack(int size)
{
    return size + (int)sink;
}

int wire_send(int size)
{
    sink = pack(size);
    return (int)sink;
}
