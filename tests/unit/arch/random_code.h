// Generates a few functions that call, enter and fall into each other, and always finish. Some are
// cold parts of others. The last two are thunks.
#pragma once

#include "code_shapes.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

// Of the data page. The fuel limits how often a branch goes backwards.
enum { DATA = 0x3000, FUEL = DATA, SLOTS = DATA + 8, VARIABLES = DATA + 0x100 };
enum { MAX_STEPS = 12, THUNK_COUNT = 2, MAX_DATA_SIZE = 16 };

struct step {
    const struct shape *shape;
    const struct step *to;
    size_t to_function, data_size;
    uint64_t address;
    bool is_long;
};

struct routine {
    struct step steps[MAX_STEPS];
    size_t count, padding;
    uint64_t address, end;
    const struct routine *parent; // of a cold part
    const struct routine *cold_part;
};

struct specimen {
    struct made_file file;
    struct routine routines[MAX_FUNCTIONS];
    size_t count, text_size; // `count` leaves out the thunks
    unsigned short random[3];
};

#define PICK(specimen, array) (&(array)[below(specimen, COUNT_OF(array))])

static const struct routine *routines_end(const struct specimen *specimen)
{
    return specimen->routines + specimen->count + THUNK_COUNT;
}

static size_t below(struct specimen *specimen, size_t limit)
{
    return (size_t)nrand48(specimen->random) % limit;
}

static bool has_long_form(const struct shape *shape)
{
    return shape->branch < 0x80 || shape->branch == 0xeb;
}

// Where its instructions end and its data starts.
static uint64_t code_end(const struct step *step)
{
    size_t branch_size = !step->is_long ? 2 : step->shape->branch == 0xeb ? 5 : 6;
    return step->address + step->shape->bytes.size + (step->shape->branch ? branch_size : 0);
}

static const struct step *early_step(struct specimen *specimen, const struct routine *routine,
                                     size_t count)
{
    return &routine->steps[below(specimen, below(specimen, count) + 1)];
}

// Returns false if the step has nowhere to lead.
static bool link_step(struct specimen *specimen, const struct routine *routine, struct step *step)
{
    const struct shape *shape = step->shape;
    size_t function = (size_t)(routine - specimen->routines),
           index = (size_t)(step - routine->steps);
    size_t later_functions = specimen->count - function - 1,
           later_steps = routine->count - index - 1;
    step->to_function = later_functions ? function + 1 + below(specimen, later_functions) : 0;
    const struct routine *other = &specimen->routines[step->to_function];
    switch (shape->link) {
    case LINK_FUNCTION:
    case LINK_SLOT:
        return later_functions && !other->parent;
    case LINK_BACKWARD:
        step->to = routine->parent && below(specimen, 2)
                       ? early_step(specimen, routine->parent, routine->parent->count)
                       : early_step(specimen, routine, index + 1);
        return true;
    case LINK_DATA:
        step->data_size = 4 + below(specimen, MAX_DATA_SIZE - 3);
        step->to = step + 1;
        return later_steps || !shape->branch;
    case LINK_FORWARD:
        if (later_functions && has_long_form(shape) && below(specimen, 5) < 2) {
            other = routine->cold_part ? routine->cold_part : other;
            step->to = early_step(specimen, other, other->count);
            return true;
        }
        __attribute__((fallthrough));
    case LINK_TABLE:
    case LINK_LABEL:
        if (later_steps)
            step->to =
                step + 1 + (has_long_form(shape) ? below(specimen, later_steps) : later_steps > 1);
        return later_steps;
    default:
        return true;
    }
}

static void choose_step(struct specimen *specimen, const struct routine *routine, struct step *step,
                        bool leaves)
{
    do {
        *step = (struct step){.shape = leaves                ? PICK(specimen, leaving_shapes)
                                       : below(specimen, 60) ? PICK(specimen, shapes)
                                                             : PICK(specimen, rare_shapes)};
    } while (!link_step(specimen, routine, step));
    // A cold part lies far from its function.
    step->is_long =
        has_long_form(step->shape) &&
        (!below(specimen, 4) ||
         (routine->parent && step->shape->link == LINK_BACKWARD && step->to < routine->steps));
}

// graft takes it that a call with only filler after it, up to its function's end, never returns.
static bool ends_with_call(const struct routine *routine)
{
    const struct step *last = &routine->steps[routine->count - 1];
    while (last > routine->steps && last->shape->bytes.at[0] == '\x90')
        last--;
    return last->shape->link == LINK_FUNCTION || last->shape->link == LINK_SLOT;
}

static void choose_steps(struct specimen *specimen, struct routine *routine)
{
    for (struct step *step = routine->steps; step < routine->steps + routine->count; step++)
        choose_step(specimen, routine, step, !below(specimen, 20));
    if (!routine->parent && !below(specimen, 4))
        routine->steps[0] = (struct step){.shape = &landing};
    struct step *last = &routine->steps[routine->count - 1];
    bool must_end = routine + 1 == specimen->routines + specimen->count;
    if (!below(specimen, 3))
        choose_step(specimen, routine, last, true);
    else if (must_end || ends_with_call(routine) || below(specimen, 4))
        *last = (struct step){.shape = &ending};
}

static const struct step *branch_target(const struct specimen *specimen, const struct step *step)
{
    const struct shape *thunk = step->shape->thunk;
    return thunk ? specimen->routines[specimen->count + (thunk == &return_thunk)].steps : step->to;
}

// Returns false if a branch had to grow.
static bool assign_addresses(struct specimen *specimen)
{
    uint64_t address = TEXT;
    for (struct routine *routine = specimen->routines; routine < routines_end(specimen);
         routine++) {
        routine->address = address;
        for (struct step *step = routine->steps; step < routine->steps + routine->count; step++) {
            step->address = address;
            address = code_end(step) + step->data_size;
        }
        routine->end = address;
        address += routine->padding;
    }
    specimen->text_size = address - TEXT;

    bool fits = true;
    for (struct routine *routine = specimen->routines; routine < routines_end(specimen);
         routine++) {
        for (struct step *step = routine->steps; step < routine->steps + routine->count; step++) {
            if (!step->shape->branch || step->is_long)
                continue;
            int64_t distance = (int64_t)(branch_target(specimen, step)->address - code_end(step));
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

static uint64_t link_target(struct specimen *specimen, const struct step *step, size_t *tables)
{
    switch (step->shape->link) {
    case LINK_BACKWARD:
        return FUEL;
    case LINK_FUNCTION:
        return specimen->routines[step->to_function].address;
    case LINK_SLOT:
        specimen->file.relocations[step->to_function].r_addend =
            (int64_t)specimen->routines[step->to_function].address;
        return SLOTS + 8 * step->to_function;
    case LINK_LABEL:
        return step->to->address;
    case LINK_DATA:
        return code_end(step);
    case LINK_TABLE: {
        size_t offset = 8 * (*tables)++;
        put_number(specimen->file.rodata + offset, code_end(step) - (RODATA + offset), 4);
        put_number(specimen->file.rodata + offset + 4, step->to->address - (RODATA + offset), 4);
        return RODATA + offset;
    }
    default:
        return VARIABLES + below(specimen, 16);
    }
}

static void encode_data(struct specimen *specimen, const struct step *step)
{
    uint8_t *data = specimen->file.text + code_end(step) - TEXT;
    for (size_t at = 0; at < step->data_size;) {
        const struct bytes *decoy = PICK(specimen, decoys);
        for (size_t i = 0; i < decoy->size && at < step->data_size; i++)
            data[at++] = (uint8_t)decoy->at[i];
    }
}

static void encode_step(struct specimen *specimen, const struct step *step, size_t *tables)
{
    const struct shape *shape = step->shape;
    uint8_t *start =
        memcpy(specimen->file.text + step->address - TEXT, shape->bytes.at, shape->bytes.size);
    uint8_t *field = memmem(start, shape->bytes.size, "@@@@", 4),
            *branch = start + shape->bytes.size;
    if (field) {
        uint64_t end = step->address + (size_t)(field - start) + 4 + shape->trailing;
        put_number(field, link_target(specimen, step, tables) - end, 4);
    }
    encode_data(specimen, step);
    if (!shape->branch)
        return;
    if (step->is_long && shape->branch != 0xeb)
        *branch++ = 0x0f;
    *branch++ = !step->is_long          ? shape->branch
                : shape->branch == 0xeb ? 0xe9
                                        : shape->branch + 0x10;
    put_number(branch, branch_target(specimen, step)->address - code_end(step),
               step->is_long ? 4 : 1);
}

static void add_symbol(struct specimen *specimen, const struct routine *routine)
{
    enum { NAME_SIZE = 16 };
    size_t offset = NAME_SIZE * (size_t)(routine - specimen->routines + 1);
    snprintf(specimen->file.names + offset, NAME_SIZE, "f%c%s",
             (char)('0' + ((routine->parent ? routine->parent : routine) - specimen->routines)),
             routine->parent ? ".cold" : "");
    made_add_function(&specimen->file, routine->address, routine->end - routine->address)->st_name =
        (uint32_t)offset;
}

static void choose_routines(struct specimen *specimen)
{
    specimen->count = 2 + below(specimen, MAX_FUNCTIONS - THUNK_COUNT - 1);
    bool is_packed = below(specimen, 2);
    for (size_t i = 0; i < specimen->count; i++) {
        struct routine *routine = &specimen->routines[i],
                       *earlier = &specimen->routines[i ? below(specimen, i) : 0];
        routine->count =
            i && !below(specimen, 3) ? 1 + below(specimen, 3) : 1 + below(specimen, MAX_STEPS);
        routine->padding = is_packed ? 0 : below(specimen, 16);
        if (i && !earlier->parent && !earlier->cold_part && !below(specimen, 4)) {
            routine->parent = earlier;
            earlier->cold_part = routine;
        }
    }
    for (size_t i = 0; i < specimen->count; i++)
        choose_steps(specimen, &specimen->routines[i]);
    specimen->routines[specimen->count] = (struct routine){{{.shape = &retpoline}}, .count = 1};
    specimen->routines[specimen->count + 1] =
        (struct routine){{{.shape = &return_thunk}}, .count = 1};
}

static void generate(struct specimen *specimen, unsigned seed)
{
    *specimen =
        (struct specimen){.random = {0x330e, (unsigned short)seed, (unsigned short)(seed >> 16)}};
    choose_routines(specimen);
    while (!assign_addresses(specimen))
        ;

    memset(specimen->file.text, 0x90, PAGE);
    specimen->file.relocations[0].r_addend = TEXT;
    size_t tables = 0;
    for (struct routine *routine = specimen->routines; routine < routines_end(specimen);
         routine++) {
        add_symbol(specimen, routine);
        for (struct step *step = routine->steps; step < routine->steps + routine->count; step++)
            encode_step(specimen, step, &tables);
    }
}

// The routine that has `address`, or whose padding has.
static const struct routine *routine_at(const struct specimen *specimen, uint64_t address)
{
    const struct routine *routine = &specimen->routines[specimen->count + THUNK_COUNT - 1];
    while (routine > specimen->routines && routine->address > address)
        routine--;
    return routine;
}

// The same for a step.
static const struct step *step_at(const struct specimen *specimen, uint64_t address)
{
    const struct routine *routine = routine_at(specimen, address);
    const struct step *step = &routine->steps[routine->count - 1];
    while (step > routine->steps && step->address > address)
        step--;
    return step;
}

// Whether calls enter it.
static bool is_function(const struct specimen *specimen, const struct routine *routine)
{
    return !routine->parent && routine < specimen->routines + specimen->count;
}

// Where it starts, after any ENDBR64.
static uint64_t head_of(const struct routine *routine)
{
    return routine->address + (routine->steps->shape == &landing ? landing.bytes.size : 0);
}
