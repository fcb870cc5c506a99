// All that the agent needs to know about the processor.
#pragma once

#include "abi/calls.h"
#include "abi/program.h"
#include "abi/tuning.h"

#include <linux/audit.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>

#define CPU_AUDIT_ARCH AUDIT_ARCH_X86_64
#define CPU_SYS_VFORK SYS_vfork
#define CPU_SYS_DUP2 SYS_dup2

enum { CPU_PAGE_BYTES = 4096 };

// DWARF numbers.
enum { CPU_STACK_REGISTER = 7, CPU_PC_REGISTER = 16, CPU_UNWOUND_REGISTERS = 17 };
enum { CPU_FRAME_REGISTER = 6 };

// In the context that the kernel leaves just above a signal handler's return address.
enum { CPU_SIGNAL_FRAME_AT = 120, CPU_SIGNAL_STACK_AT = 160, CPU_SIGNAL_PC_AT = 168 };

// Returns a negated errno on failure.
static inline long cpu_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    register long r14 __asm__("r14") = CALLS_OWN_MARK;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9), "r"(r14)
                     : "rcx", "r11", "memory");
    return number;
}

static inline uint64_t cpu_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

static inline uint32_t cpu_number(void)
{
    enum { PER_CPU_SEGMENT = 0x7b, NUMBER_MASK = 0xfff }; // the kernel keeps it in this limit
    uint32_t limit = 0;
    __asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(PER_CPU_SEGMENT) : "cc");
    return limit & NUMBER_MASK;
}

static inline void cpu_prefetch_for_writing(uint64_t address, uint64_t size)
{
    for (uint64_t at = address; at < address + size; at += CACHE_LINE_BYTES)
        __asm__ volatile("prefetchw (%0)" : : "r"(at));
}

static inline void cpu_relax(void)
{
    __builtin_ia32_pause();
}

// Atomic against this thread's signal handlers, and a release for other processors.
static inline bool cpu_swap_local(uint64_t *word, uint64_t expected, uint64_t desired)
{
    bool swapped;
    __asm__ volatile("cmpxchg %3, %1"
                     : "=@ccz"(swapped), "+m"(*word), "+a"(expected)
                     : "r"(desired)
                     : "memory");
    return swapped;
}

// Atomic against this thread's signal handlers.
static inline void cpu_add_local(uint64_t *word, uint64_t amount)
{
    __asm__ volatile("addq %1, %0" : "+m"(*word) : "er"(amount) : "cc");
}

// Subtracts one, and says whether the result is negative. The compiler would take five
// instructions.
static inline bool cpu_count_down(int16_t *count)
{
    bool is_negative;
    __asm__("subw $1, %1" : "=@ccs"(is_negative), "+m"(*count));
    return is_negative;
}

// Returns 0 while the thread has none, or if that can't be learnt safely.
static inline uint64_t cpu_thread_pointer(bool has_register, bool may_ask_kernel)
{
    enum { ARCH_GET_FS = 0x1003 };
    uint64_t pointer = 0;
    if (has_register)
        __asm__ volatile("rdfsbase %0" : "=r"(pointer));
    else if (may_ask_kernel)
        cpu_syscall(SYS_arch_prctl, ARCH_GET_FS, (long)&pointer, 0, 0, 0, 0);
    return pointer;
}

static inline int32_t cpu_thread_word(int64_t offset)
{
    int32_t word;
    __asm__ volatile("mov %%fs:(%1), %0" : "=r"(word) : "r"(offset));
    return word;
}

static inline void cpu_thread_store_word(int64_t offset, int32_t word)
{
    __asm__ volatile("mov %0, %%fs:(%1)" : : "r"(word), "r"(offset) : "memory");
}

static inline uint64_t cpu_thread_load(int64_t offset)
{
    uint64_t value;
    __asm__ volatile("mov %%fs:(%1), %0" : "=r"(value) : "r"(offset));
    return value;
}

static inline void cpu_thread_store(int64_t offset, uint64_t value)
{
    __asm__ volatile("mov %0, %%fs:(%1)" : : "r"(value), "r"(offset) : "memory");
}

// For glibc and musl.
static inline uint64_t cpu_own_thread_pointer(void)
{
    uint64_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

// Finds the stack of a thread that glibc has started, unless it has more than `most_bytes`. The
// thread's control block lies at its top, and has its start and size in two adjacent words.
static inline bool cpu_find_thread_stack(uint64_t most_bytes, uint64_t *start, uint64_t *end)
{
    enum { FIRST_WORD = 0x600 / 8, LAST_WORD = 0x7f0 / 8, MOST_ABOVE = 2 * CPU_PAGE_BYTES };
    uint64_t pointer = cpu_own_thread_pointer();
    const uint64_t *block = (const uint64_t *)pointer;
    for (const uint64_t *word = block + FIRST_WORD; word <= block + LAST_WORD; word++) {
        if (word[0] < pointer && word[1] <= most_bytes &&
            word[0] + word[1] - pointer < MOST_ABOVE) {
            *start = word[0];
            *end = pointer;
            return true;
        }
    }
    return false;
}

// Calls code that is not the agent's, and keeps the vector registers. `vectors` is host_vectors().
// Both happen on the stack that ends at `top`; if that is 0, on the caller's.
__attribute__((visibility("hidden"))) uint64_t cpu_call_outside(uint64_t a, uint64_t b, uint64_t c,
                                                                uint64_t d, uint64_t function,
                                                                unsigned vectors, uint64_t top);

// Copies from one page, if the cache has that (agent/heap.h), in a restartable sequence. `stop` is
// 0 or CPU_STOP_AT_NUL. Returns as heap_copy().
#define CPU_STOP_AT_NUL 0x8080808080808080
struct heap_cache;
__attribute__((visibility("hidden"))) long cpu_copy_cached(uint8_t *to, uint64_t from,
                                                           uint64_t size, uint64_t stop,
                                                           const struct heap_cache *cache,
                                                           const uint64_t *epoch);
__attribute__((visibility("hidden"))) extern const char cpu_copy_cached_start[],
    cpu_copy_cached_end[], cpu_copy_cached_abort[];

// A mark on the thread that calls leave alone, and that a signal handler starts without: a bit of
// the x87 control word that has had no meaning since the 387.
enum { CPU_MARK = 1 << 12 };

static inline uint16_t cpu_control_word(void)
{
    uint16_t word;
    __asm__ volatile("fnstcw %0" : "=m"(word));
    return word;
}

static inline void cpu_set_control_word(uint16_t word)
{
    __asm__ volatile("fldcw %0" : : "m"(word) : "memory");
}

static inline uint16_t cpu_status_word(void)
{
    uint16_t word;
    __asm__ volatile("fnstsw %0" : "=a"(word));
    return word;
}

// A change of the control word takes 70 ns on AMD. So where the x87 is at rest, the mark is its
// empty stack turned by one, which takes no time and clears no flag.
enum {
    CPU_X87_TOP = 7 << 11,
    CPU_X87_TURNED = 1 << 11,
    CPU_X87_C1 = 1 << 9,
    CPU_X87_FAULT = 1 << 7
};

// Returns what cpu_restore_mark() takes.
static inline int cpu_set_mark(void)
{
    if (__builtin_expect(!(cpu_status_word() & (CPU_X87_TOP | CPU_X87_C1 | CPU_X87_FAULT)), 1)) {
        __asm__ volatile("fincstp" : : : "memory");
        return -1;
    }
    uint16_t word = cpu_control_word();
    cpu_set_control_word(word | CPU_MARK);
    return word;
}

static inline void cpu_restore_mark(int unmarked)
{
    if (__builtin_expect(unmarked < 0, 1))
        __asm__ volatile("fdecstp" : : : "memory");
    else
        cpu_set_control_word((uint16_t)unmarked);
}

static inline bool cpu_has_mark(void)
{
    return (cpu_status_word() & CPU_X87_TOP) == CPU_X87_TURNED || cpu_control_word() & CPU_MARK;
}

// Where the runtime that set up this thread pointer keeps the thread's id, or 0.
static inline int64_t cpu_tid_offset(uint64_t thread_pointer, bool is_go)
{
    enum { GLIBC_TID = 0x2d0, MUSL_TID = 0x30, GO_PROCID = -0x48 };
    const uint64_t *block = (const uint64_t *)thread_pointer;
    if (block[0] != thread_pointer)
        return is_go ? GO_PROCID : 0;
    // glibc points at itself twice. musl's third and fourth words are a ring of its threads, in
    // which a lone thread points at itself both ways.
    bool is_glibc = block[2] == thread_pointer && block[3] != thread_pointer;
    return is_glibc ? GLIBC_TID : MUSL_TID;
}

// Where the long jump at `pc` leads, or 0 if there is none.
static inline uint64_t cpu_jump_target(uint64_t pc)
{
    enum { JUMP = 0xe9, JUMP_BYTES = 5 };
    int32_t distance;
    if (*(const uint8_t *)pc != JUMP)
        return 0;
    __builtin_memcpy(&distance, (const void *)(pc + 1), sizeof distance);
    return pc + JUMP_BYTES + (uint64_t)distance;
}

static inline uint64_t cpu_hit_register(const struct hit *hit, unsigned dwarf_register)
{
    return ((const uint64_t *)hit->registers)[dwarf_register];
}

// Where the function at `address` goes first, by way of an island; 0 unless it starts with a jump.
static inline uint64_t cpu_entry_target(uint64_t address)
{
    enum { SHORT_JUMP = 0xeb, SHORT_JUMP_BYTES = 2, LANDING_FIRST = 0xf3, LANDING_BYTES = 4 };
    const uint8_t *first = (const uint8_t *)address;
    first += *first == LANDING_FIRST ? LANDING_BYTES : 0;
    first += *first == SHORT_JUMP ? SHORT_JUMP_BYTES + (int8_t)first[1] : 0;
    return cpu_jump_target((uint64_t)first);
}

static inline bool cpu_has_shadow_stack(void)
{
    uint64_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer)); // does nothing without one
    return pointer;
}

// These two hold at an entry and at an exit.
static inline uint64_t cpu_return_address(const struct hit *hit)
{
    return *(const uint64_t *)hit->frame;
}

static inline void cpu_set_return_address(const struct hit *hit, uint64_t address)
{
    __atomic_store_n((uint64_t *)hit->frame, address, __ATOMIC_RELEASE);
}

// At a jump, and at an entry that knows its callee. It comes after the general registers and the
// flags.
static inline uint64_t cpu_jump_destination(const struct hit *hit)
{
    return cpu_hit_register(hit, 17);
}

// For the fields of a hook's event; see stubs_hook_value(). The program's registers stay as they
// are.
static inline void cpu_set_hook_values(struct hit *hit, uint64_t first, uint64_t second)
{
    ((uint64_t *)hit->registers)[0] = first;
    ((uint64_t *)hit->registers)[1] = second;
}

enum { CPU_EXCEPTION_REGISTER = 0, CPU_JUMP_BUFFER_STACK = 6 * sizeof(uint64_t) };

// glibc hides the pointers in a jmp_buf with a secret of the thread's.
static inline uint64_t cpu_unscramble(uint64_t pointer)
{
    enum { SECRET_AT = 0x30, TURN = 17 };
    return (pointer >> TURN | pointer << (64 - TURN)) ^ cpu_thread_load(SECRET_AT);
}

// Takes the line that holds `address`, which must be readable, out of every cache.
static inline void cpu_evict(uint64_t address)
{
    __asm__ volatile("clflush (%0); mfence" : : "r"(address) : "memory");
}

static inline long cpu_syscall_number(const struct hit *hit)
{
    return (int)cpu_hit_register(hit, 0);
}

static inline uint64_t cpu_syscall_argument(const struct hit *hit, unsigned index)
{
    static const uint8_t registers[] = {5, 4, 1, 10, 8, 9};
    return cpu_hit_register(hit, registers[index]);
}

static inline void cpu_set_syscall_number(struct hit *hit, long number)
{
    ((uint64_t *)hit->registers)[0] = (uint64_t)number;
}

// The call is then made with it. For the first two arguments alone.
static inline void cpu_set_syscall_argument(struct hit *hit, unsigned index, uint64_t value)
{
    ((uint64_t *)hit->registers)[5 - index] = value;
}

// One of a function's first three arguments.
static inline uint64_t cpu_call_argument(const struct hit *hit, unsigned index)
{
    return cpu_syscall_argument(hit, index);
}
