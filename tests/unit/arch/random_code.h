// Generates a few functions that call, enter and fall into each other, and always finish. They are
// made of steps: short runs of instructions that leave the stack as it was.
#pragma once

#include "made_image.h"

#include <stdbool.h>
#include <stdlib.h>

// Of the data page. The fuel limits how often a branch goes backwards.
enum { DATA = 0x3000, FUEL = DATA, SLOTS = DATA + 8, VARIABLES = DATA + 0x100 };
enum { MAX_STEPS = 12 };

// What the four bytes `@@@@` in a step point to, or the distance of the branch that ends it.
enum link {
    LINK_NONE,
    LINK_VARIABLE,
    LINK_FORWARD,  // a later step of this function or any of a later one
    LINK_BACKWARD, // a step of this function; `@@@@` is the fuel
    LINK_FUNCTION, // a later one
    LINK_SLOT,     // that holds the address of a later function
    LINK_TABLE,    // whose second entry is a later step of this function
};

struct shape {
    struct bytes bytes;
    enum link link;
    uint8_t trailing; // bytes of the instruction after its `@@@@`
    uint8_t branch;   // the short opcode of a branch that follows the bytes
};

static const struct shape shapes[] = {
    {.bytes = BYTES("\x90")},                     // nop
    {.bytes = BYTES("\xf5")},                     // cmc
    {.bytes = BYTES("\x92")},                     // xchg eax, edx
    {.bytes = BYTES("\x53\x5e")},                 // push rbx; pop rsi
    {.bytes = BYTES("\x11\xf8")},                 // adc eax, edi
    {.bytes = BYTES("\x31\xc9")},                 // xor ecx, ecx
    {.bytes = BYTES("\x49\x19\xd7")},             // sbb r15, rdx
    {.bytes = BYTES("\x0f\x9c\xc3")},             // setl bl
    {.bytes = BYTES("\x48\x8d\x7c\xb0\x07")},     // lea rdi, [rax+rsi*4+7]
    {.bytes = BYTES("\x81\xf2\xeb\xfc\x74\xfb")}, // xor edx, bytes that look like branches
    {.bytes = BYTES("\x66\x48\x0f\x6e\xc0\x66\x48\x0f\x7e\xc5")}, // movq xmm0, rax; movq rbp, xmm0
    {.bytes =
         BYTES("\x89\x44\x24\xf8\x90\x13\x54\x24\xf8")}, // mov [rsp-8], eax; nop; adc edx, [rsp-8]
    {.bytes = BYTES("\x6a\x27\x58\x0f\x05\x31\xc9\x41\x89\xcb")},  // getpid; clear rcx and r11
    {.bytes = BYTES("\xe8\0\0\0\0\x5e")},                          // call next; pop rsi
    {BYTES("\x03\x05@@@@"), .link = LINK_VARIABLE},                // add eax, [rip]
    {BYTES("\x4c\x8d\x05@@@@"), .link = LINK_VARIABLE},            // lea r8, [rip]
    {BYTES("\x83\x3d@@@@\x2a"), LINK_VARIABLE, .trailing = 1},     // cmp [rip], 42
    {BYTES("\x81\x15@@@@\1\2\3\4"), LINK_VARIABLE, .trailing = 4}, // adc [rip], imm32
    {BYTES(""), LINK_FORWARD, .branch = 0x72},                     // jb
    {BYTES(""), LINK_FORWARD, .branch = 0x75},                     // jne
    {BYTES(""), LINK_FORWARD, .branch = 0x78},                     // js
    {BYTES(""), LINK_FORWARD, .branch = 0xeb},                     // jmp
    {BYTES(""), LINK_FORWARD, .branch = 0xe3},                     // jrcxz
    {BYTES(""), LINK_FORWARD, .branch = 0xe2},                     // loop
    {BYTES("\xff\x0d@@@@"), LINK_BACKWARD, .branch = 0x7f},        // dec [fuel]; jg
    {BYTES("\xff\x0d@@@@"), LINK_BACKWARD, .branch = 0x79},        // dec [fuel]; jns
    {BYTES("\xe8@@@@"), .link = LINK_FUNCTION},                    // call
    {BYTES("\x48\x8d\x05@@@@\xff\xd0"), .link = LINK_FUNCTION},    // lea rax, [rip]; call rax
    {BYTES("\xff\x15@@@@"), .link = LINK_SLOT},                    // call [rip]
    {BYTES("\xff\x35@@@@\xff\x14\x24\x5f"), .link = LINK_SLOT}, // push [rip]; call [rsp]; pop rdi
    {BYTES("\xff\x25@@@@"), .link = LINK_SLOT},                 // jmp [rip]
    // lea rdx, [rip]; movsxd rax, [rdx+4]; add rax, rdx; jmp rax
    {BYTES("\x48\x8d\x15@@@@\x48\x63\x42\x04\x48\x01\xd0\xff\xe0"), .link = LINK_TABLE},
};

static const struct shape landing = {.bytes = BYTES("\xf3\x0f\x1e\xfa")}; // endbr64
static const struct shape ending = {.bytes = BYTES("\xc3")};              // ret

struct step {
    const struct shape *shape;
    const struct step *to;
    size_t to_function;
    uint64_t address;
    bool is_long;
};

struct routine {
    struct step steps[MAX_STEPS];
    size_t count, padding;
    uint64_t address, end;
};

struct program {
    struct made_file file;
    struct routine routines[MAX_FUNCTIONS];
    size_t count, text_size;
    unsigned short random[3];
};

static size_t below(struct program *program, size_t limit)
{
    return (size_t)nrand48(program->random) % limit;
}

static bool has_long_form(const struct shape *shape)
{
    return shape->branch < 0x80 || shape->branch == 0xeb;
}

static size_t step_size(const struct step *step)
{
    size_t branch_size = !step->is_long ? 2 : step->shape->branch == 0xeb ? 5 : 6;
    return step->shape->bytes.size + (step->shape->branch ? branch_size : 0);
}

static void choose_step(struct program *program, size_t function, size_t index)
{
    struct routine *routine = &program->routines[function];
    struct step *step = &routine->steps[index];
    size_t later_functions = program->count - function - 1,
           later_steps = routine->count - index - 1;
    for (;;) {
        *step = (struct step){.shape = &shapes[below(program, COUNT_OF(shapes))]};
        enum link link = step->shape->link;
        if (later_functions)
            step->to_function = function + 1 + below(program, later_functions);
        else if (link == LINK_FUNCTION || link == LINK_SLOT)
            continue;
        const struct routine *other = &program->routines[step->to_function];
        if (link == LINK_BACKWARD)
            step->to = &routine->steps[below(program, below(program, index + 1) + 1)];
        else if (link == LINK_FORWARD && later_functions && has_long_form(step->shape) &&
                 !below(program, 3))
            step->to = &other->steps[below(program, below(program, other->count) + 1)];
        else if (later_steps)
            step->to = step + 1 +
                       (has_long_form(step->shape) ? below(program, later_steps) : later_steps > 1);
        else if (link == LINK_FORWARD || link == LINK_TABLE)
            continue;
        step->is_long = has_long_form(step->shape) && !below(program, 4);
        return;
    }
}

// Returns false if a branch had to grow.
static bool assign_addresses(struct program *program)
{
    uint64_t address = TEXT;
    for (struct routine *routine = program->routines; routine < program->routines + program->count;
         routine++) {
        routine->address = address;
        for (struct step *step = routine->steps; step < routine->steps + routine->count; step++) {
            step->address = address;
            address += step_size(step);
        }
        routine->end = address;
        address += routine->padding;
    }
    program->text_size = address - TEXT;

    bool fits = true;
    for (struct routine *routine = program->routines; routine < program->routines + program->count;
         routine++) {
        for (struct step *step = routine->steps; step < routine->steps + routine->count; step++) {
            if (!step->shape->branch || step->is_long)
                continue;
            int64_t distance = (int64_t)(step->to->address - step->address - step_size(step));
            step->is_long = distance != (int8_t)distance;
            fits &= !step->is_long;
        }
    }
    return fits;
}

static void put_number(uint8_t *at, uint64_t number, size_t size)
{
    memcpy(at, &number, size);
}

static uint64_t link_target(struct program *program, const struct step *step, size_t *tables)
{
    switch (step->shape->link) {
    case LINK_BACKWARD:
        return FUEL;
    case LINK_FUNCTION:
        return program->routines[step->to_function].address;
    case LINK_SLOT:
        program->file.relocations[step->to_function].r_addend =
            (int64_t)program->routines[step->to_function].address;
        return SLOTS + 8 * step->to_function;
    case LINK_TABLE: {
        size_t offset = 8 * (*tables)++;
        put_number(program->file.rodata + offset,
                   step->address + step_size(step) - (RODATA + offset), 4);
        put_number(program->file.rodata + offset + 4, step->to->address - (RODATA + offset), 4);
        return RODATA + offset;
    }
    default:
        return VARIABLES + below(program, 16);
    }
}

static void encode_step(struct program *program, const struct step *step, size_t *tables)
{
    const struct shape *shape = step->shape;
    uint8_t *start =
        memcpy(program->file.text + step->address - TEXT, shape->bytes.at, shape->bytes.size);
    uint8_t *field = memmem(start, shape->bytes.size, "@@@@", 4),
            *branch = start + shape->bytes.size;
    if (field) {
        uint64_t end = step->address + (size_t)(field - start) + 4 + shape->trailing;
        put_number(field, link_target(program, step, tables) - end, 4);
    }
    if (!shape->branch)
        return;
    if (step->is_long && shape->branch != 0xeb)
        *branch++ = 0x0f;
    *branch++ = !step->is_long          ? shape->branch
                : shape->branch == 0xeb ? 0xe9
                                        : shape->branch + 0x10;
    put_number(branch, step->to->address - step->address - step_size(step), step->is_long ? 4 : 1);
}

static void generate(struct program *program, unsigned seed)
{
    *program =
        (struct program){.random = {0x330e, (unsigned short)seed, (unsigned short)(seed >> 16)}};
    program->count = 2 + below(program, MAX_FUNCTIONS - 1);
    for (size_t i = 0; i < program->count; i++)
        program->routines[i].count =
            i && !below(program, 3) ? 1 + below(program, 3) : 1 + below(program, MAX_STEPS);
    bool is_packed = below(program, 2);
    for (size_t i = 0; i < program->count; i++) {
        struct routine *routine = &program->routines[i];
        for (size_t index = 0; index < routine->count; index++)
            choose_step(program, i, index);
        if (!below(program, 4))
            routine->steps[0] = (struct step){.shape = &landing};
        if (i + 1 == program->count || below(program, 6))
            routine->steps[routine->count - 1] = (struct step){.shape = &ending};
        routine->padding = is_packed ? 0 : below(program, 16);
    }
    while (!assign_addresses(program))
        ;

    memset(program->file.text, 0x90, PAGE);
    program->file.relocations[0].r_addend = TEXT;
    size_t tables = 0;
    for (const struct routine *routine = program->routines;
         routine < program->routines + program->count; routine++) {
        made_add_function(&program->file, routine->address, routine->end - routine->address);
        for (size_t index = 0; index < routine->count; index++)
            encode_step(program, &routine->steps[index], &tables);
    }
}
