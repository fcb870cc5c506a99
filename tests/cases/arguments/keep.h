// What the argument cases share.
#pragma once

// A function that stays a function, with the parameters that it was written with.
#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa))
#endif

// Makes the compiler believe that all of a value is needed.
#define USE(value) __asm__ volatile("" : : "r"(&(value)) : "memory")

// Keeps a call whose result nothing uses.
#define STAY __asm__ volatile("")
