// What a shim needs to know about the processor, beyond cpu.h.
#pragma once

#include "abi/shim.h"
#include "cpu.h"
#include "shim_layout.h"

#include <cpuid.h>

_Static_assert(sizeof(struct hit) == SHIM_HIT_BYTES && SHIM_TEXTS_AT == SHIM_GENERAL_COUNT * 8 &&
                   SHIM_TEXTS_AT + SHIM_MAX_FORMATS * 8 == SHIM_VECTORS_AT,
               "shim.S counts on it");

enum { CPU_RECORD_REGISTER = 15, CPU_ADDRESS_RELOCATION = 6 };

#define CPU_CLOCK_FUNCTION "__vdso_clock_gettime"
#define CPU_COUNTER_NAME "tsc"

// The registers that are not general ones, as XSAVE knows them.
struct cpu_state {
    uint64_t bytes, components;
};

// The registers of a quick entry and of a quick return, in the order in which shim.S stores them.
#define CPU_QUICK_ARGUMENTS 5, 4, 1, 2, 8, 9
#define CPU_QUICK_RESULTS 0, 1

// From shim.S and shim_foreign.S.
extern const char graft_shim_thunks[], graft_shim_thunks_end[];
// Calls code that may use any register, and keeps them all. Both happen on the stack that ends at
// `top`; if that is 0, on the caller's.
void graft_shim_call_foreign(void (*function)(void *), void *argument, struct cpu_state state,
                             uint64_t top);

static inline bool cpu_is_in_thunk(uint64_t address)
{
    return address - (uint64_t)graft_shim_thunks <
           (uint64_t)(graft_shim_thunks_end - graft_shim_thunks);
}

enum { CPU_YMM_COMPONENT = 1 << 2, CPU_ZMM_COMPONENT = 1 << 6 };

static inline struct cpu_state cpu_find_state(void)
{
    enum { LEAST_BYTES = 576, STATE_LEAF = 13, X87_TO_AVX512 = 0xe7 };
    struct cpu_state state = {LEAST_BYTES, 0};
    uint32_t a, b, c, d;
    __cpuid(1, a, b, c, d);
    if (!(c & bit_OSXSAVE))
        return state;
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    state.components = a & X87_TO_AVX512;
    unsigned last = 63 - (unsigned)__builtin_clzll(state.components);
    if (last >= 2) {
        __cpuid_count(STATE_LEAF, last, a, b, c, d);
        state.bytes = a + b;
    }
    return state;
}

#define CPU_SAVE_VECTORS(instruction, name, to)                                                    \
    __asm__ volatile(".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n" instruction " %%" name                     \
                     "\\n, 64 * \\n(%0)\n"                                                         \
                     ".endr"                                                                       \
                     :                                                                             \
                     : "r"(to)                                                                     \
                     : "memory")

// They still hold the program's values, since the shim leaves them alone.
static inline void cpu_save_wide(struct hit *hit, unsigned wanted, struct cpu_state state)
{
    uint8_t *vectors = hit->registers + SHIM_VECTORS_AT;
    if ((wanted & SHIM_WIDE_ZMM) && (state.components & CPU_ZMM_COMPONENT))
        CPU_SAVE_VECTORS("vmovups", "zmm", vectors);
    else if ((wanted & SHIM_WIDE_YMM) && (state.components & CPU_YMM_COMPONENT))
        CPU_SAVE_VECTORS("vmovups", "ymm", vectors);
    else if (wanted & SHIM_WIDE_XMM)
        CPU_SAVE_VECTORS("movups", "xmm", vectors);
    if (wanted & SHIM_WIDE_X87)
        __asm__ volatile("fnsave (%0)\nfrstor (%0)"
                         :
                         : "r"(hit->registers + SHIM_X87_AT)
                         : "memory");
}

// One of a function's first four integer arguments.
static inline uint64_t cpu_function_argument(const struct hit *hit, unsigned index)
{
    static const uint8_t registers[] = {5, 4, 1, 2, 8, 9};
    return cpu_hit_register(hit, registers[index]);
}
