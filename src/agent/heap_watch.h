// Keeps the cache of heap pages (agent/heap.h) true to what the program does with its memory.
//
// A hook hears of a withdrawal (agent/withdrawal.h) before its system call, and never of the end.
// Pages that are granted get a taint, which lasts for the epoch. For the sake of later grants, the
// withdrawal also leaves a *notice*, and the tracer grants nothing that a notice names. The notice
// stays until another hook runs at the same stack pointer, which shows that the call is over.
//
// Whatever would let the program take pages away unheard turns the cache off for good.
#pragma once

#include "abi/program.h"
#include "agent/runtime.h"

void heap_watch_before_syscall(struct agent *agent, const struct hit *hit);
