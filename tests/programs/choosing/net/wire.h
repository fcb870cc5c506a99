#pragma once

extern volatile long sink;

int wire_send(int size);

static inline __attribute__((always_inline)) void wire_mark(long mark)
{
    sink = mark;
}
