// One generated program in this process's memory, and how to run it: freely or step by step.
#pragma once

#include "plan/returns.h"

#include "random_code.h"

#include <signal.h>
#include <ucontext.h>

enum {
    STACK = 0x4000,
    COUNTERS = 0x5000,
    NEW_CODE = 0x8000,
    STUB = 0x1f000,
    MEMORY_SIZE = 0x20000
};
enum { MAX_SITES = 1024, TRAP_FLAG = 0x100, ARITHMETIC_FLAGS = 0x8d5 };

struct machine {
    uint64_t registers[15], flags;
    uint8_t data_and_stack[2 * PAGE];
};

// Pops the registers and flags from the top of the generated code's stack, and pushes them back.
void run_on_stack(void *stack, void *entry);
extern const char run_returned[];
__asm__(".pushsection .bss; caller_stack: .quad 0; callee: .quad 0; .popsection\n"
        ".pushsection .text\n"
        "run_on_stack:\n"
        "    .irp r, rbx, rbp, r12, r13, r14, r15; push %\\r; .endr\n"
        "    mov %rsp, caller_stack(%rip)\n"
        "    mov %rsi, callee(%rip)\n"
        "    mov %rdi, %rsp\n"
        "    .irp r, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "    pop %\\r; .endr\n"
        "    popfq\n"
        "    lea -128(%rsp), %rsp\n"
        "    call *callee(%rip)\n"
        "run_returned:\n"
        "    lea 128(%rsp), %rsp\n"
        "    pushfq\n"
        "    .irp r, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax\n"
        "    push %\\r; .endr\n"
        "    mov caller_stack(%rip), %rsp\n"
        "    .irp r, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr\n"
        "    ret\n"
        ".popsection");

// The instant before an instruction. The address is the file's own.
struct instant {
    uint64_t address, stack;
};

static struct trial {
    struct specimen specimen;
    unsigned seed;
    uint8_t *memory;
    uint64_t bias;
    struct image *image;
    struct machine start;

    struct sites sites;
    struct returns returns;
    struct patch_set *set;
    struct patch_write writes[4 * MAX_SITES];
    size_t write_count;

    void (*on_step)(greg_t *registers);
    size_t steps, chosen_step;
    vec(struct instant) history; // of the original, up to the first instant after it
    uint64_t previous;
    uint64_t runs[PAGE], entries[PAGE];
    bool is_loop[PAGE]; // a branch to the start of its own function
} trial;

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (registers[REG_RIP] == (greg_t)run_returned)
        registers[REG_EFL] &= ~TRAP_FLAG;
    else if ((uint64_t)registers[REG_RIP] - trial.bias < MEMORY_SIZE)
        trial.on_step(registers);
}

static void count_step(greg_t *registers)
{
    uint64_t offset = (uint64_t)registers[REG_RIP] - trial.bias - TEXT, previous = trial.previous;
    // The processor takes no step between a system call and the instruction after it.
    if (memcmp(trial.specimen.file.text + previous, "\x0f\x05", 2) == 0 && offset != previous + 2)
        trial.runs[previous + 2]++;
    trial.runs[offset]++;
    bool has_looped = trial.is_loop[previous] && offset <= previous;
    trial.entries[offset] += !has_looped;
    trial.previous = offset;
    trial.steps++;
    vec_push(&trial.history, (struct instant){TEXT + offset, (uint64_t)registers[REG_RSP]});
}

static void run(void (*on_step)(greg_t *registers), struct machine *result)
{
    enum { FRAME_SIZE = offsetof(struct machine, data_and_stack) };
    uint8_t *frame = trial.memory + STACK + PAGE - FRAME_SIZE;
    memcpy(trial.memory + DATA, trial.start.data_and_stack, sizeof trial.start.data_and_stack);
    memset(trial.memory + COUNTERS, 0, NEW_CODE - COUNTERS);
    trial.start.flags = (trial.start.flags & ARITHMETIC_FLAGS) | (on_step ? TRAP_FLAG : 0);
    memcpy(frame, &trial.start, FRAME_SIZE);
    trial.on_step = on_step;
    trial.steps = 0;
    run_on_stack(frame, trial.memory + TEXT);
    memcpy(result, frame, FRAME_SIZE);
    memcpy(result->data_and_stack, trial.memory + DATA, sizeof result->data_and_stack);
}

static void load(unsigned seed)
{
    struct specimen *specimen = &trial.specimen;
    trial.seed = seed;
    trial.history.count = 0;
    generate(specimen, seed);
    trial.image = made_open(&specimen->file, specimen->text_size);
    memcpy(trial.memory, &specimen->file, sizeof specimen->file);
    for (size_t i = 0; i < COUNT_OF(trial.start.registers); i++)
        trial.start.registers[i] =
            below(specimen, 3) ? (uint64_t)jrand48(specimen->random) : below(specimen, 2);
    trial.start.flags = below(specimen, 1 << 12);
    memset(trial.start.data_and_stack, (int)seed, sizeof trial.start.data_and_stack);
    put_number(trial.start.data_and_stack + FUEL - DATA, 4, 4);
    for (size_t i = 0; i < specimen->count; i++)
        put_number(trial.start.data_and_stack + SLOTS - DATA + 8 * i,
                   trial.bias + specimen->routines[i].address, 8);
    trial.previous = PAGE - 2;
    memset(trial.runs, 0, sizeof trial.runs);
    memset(trial.entries, 0, sizeof trial.entries);
    memset(trial.is_loop, 0, sizeof trial.is_loop);
}

static void run_original(struct machine *result)
{
    run(count_step, result);
    vec_push(&trial.history, (struct instant){(uintptr_t)run_returned - trial.bias,
                                              trial.history.items->stack + sizeof(uint64_t)});
}
