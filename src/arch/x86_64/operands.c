// Operands are in AT&T syntax: `$CONSTANT`, `%REGISTER`, or
// `[%SEGMENT:]DISPLACEMENT(%BASE,%INDEX,SCALE)` with any part left out. A constant or a
// displacement is a sum of numbers and at most one symbol.
#include "arch/operands.h"

#include "arch/x86_64/dwarf_registers.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DWARF_RIP = 16, DWARF_FLAGS = 49, VECTOR_REGISTERS = 16 };

// By DWARF number: all 8 bytes, the low 4, 2 and 1, and the second byte.
static const char *const names[][5] = {
    {"rax", "eax", "ax", "al", "ah"},
    {"rdx", "edx", "dx", "dl", "dh"},
    {"rcx", "ecx", "cx", "cl", "ch"},
    {"rbx", "ebx", "bx", "bl", "bh"},
    {"rsi", "esi", "si", "sil"},
    {"rdi", "edi", "di", "dil"},
    {"rbp", "ebp", "bp", "bpl"},
    {"rsp", "esp", "sp", "spl"},
    {"r8", "r8d", "r8w", "r8b"},
    {"r9", "r9d", "r9w", "r9b"},
    {"r10", "r10d", "r10w", "r10b"},
    {"r11", "r11d", "r11w", "r11b"},
    {"r12", "r12d", "r12w", "r12b"},
    {"r13", "r13d", "r13w", "r13b"},
    {"r14", "r14d", "r14w", "r14b"},
    {"r15", "r15d", "r15w", "r15b"},
    [DWARF_RIP] = {"rip"},
    [DWARF_FLAGS] = {"rflags", "eflags"},
};

const char *const operands_general_registers[] = {
    "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp",    "r8", "r9",
    "r10", "r11", "r12", "r13", "r14", "r15", "rip", "rflags", NULL,
};

bool operands_find_register(const char *name, struct register_part *part)
{
    static const unsigned sizes[] = {8, 4, 2, 1, 1};
    for (unsigned number = 0; number < COUNT_OF(names); number++) {
        for (unsigned i = 0; i < COUNT_OF(sizes); i++) {
            *part = (struct register_part){number, i == COUNT_OF(sizes) - 1, sizes[i]};
            if (names[number][i] && strcasecmp(name, names[number][i]) == 0)
                return true;
        }
    }
    for (unsigned i = 0; i < VECTOR_REGISTERS; i++) {
        char vector[sizeof "xmm15"];
        snprintf(vector, sizeof vector, "xmm%u", i);
        *part = (struct register_part){DWARF_XMM0 + i, 0, sizeof(uint64_t)};
        if (strcasecmp(name, vector) == 0)
            return true;
    }
    return false;
}

const struct expr *operands_read_register(struct arena *arena, const struct register_part *part)
{
    const struct expr *whole = expr_register(arena, part->dwarf_register);
    return part->offset ? expr_binary(arena, EXPR_SHIFT_RIGHT, whole,
                                      expr_constant(arena, UINT64_C(8) * part->offset))
                        : whole;
}

struct operand_reader {
    struct arena *arena;
    struct image *image;
    const char *at;
    bool has_failed;
};

struct sum {
    uint64_t number;
    bool has_symbol; // so `number` is an address of the file
};

static bool accept(struct operand_reader *reader, const char *text)
{
    reader->at += strspn(reader->at, " ");
    bool is_there = strncmp(reader->at, text, strlen(text)) == 0;
    reader->at += is_there ? strlen(text) : 0;
    return is_there;
}

static const char *read_word(struct operand_reader *reader)
{
    const char *start = reader->at;
    while (isalnum((unsigned char)*reader->at) || (*reader->at && strchr("_.$", *reader->at)))
        reader->at++;
    return arena_strndup(reader->arena, start, (size_t)(reader->at - start));
}

static struct register_part read_register(struct operand_reader *reader)
{
    struct register_part part = {0};
    reader->has_failed |= !accept(reader, "%") || !operands_find_register(read_word(reader), &part);
    return part;
}

// Static variables of different files may share a name, and the note does not say which it means.
static bool is_ambiguous(struct image *image, const struct symbol *symbol)
{
    size_t count;
    const struct symbol *others = image_own_symbols(image, &count);
    for (size_t i = 0; i < count; i++)
        if (others[i].address != symbol->address && strcmp(others[i].name, symbol->name) == 0)
            return true;
    return false;
}

// An executable's thread-local block ends at the thread pointer.
static uint64_t thread_offset(struct operand_reader *reader, const struct symbol *symbol)
{
    const struct image_facts *facts = image_facts(reader->image);
    for (const Elf64_Phdr *segment = facts->segments;
         segment < facts->segments + facts->segment_count; segment++)
        if (segment->p_type == PT_TLS && segment->p_align)
            return symbol->address - segment->p_memsz -
                   ((-segment->p_vaddr - segment->p_memsz) & (segment->p_align - 1));
    reader->has_failed = true;
    return 0;
}

static void add_term(struct operand_reader *reader, bool is_negative, struct sum *sum)
{
    const char *word = read_word(reader);
    if (isdigit((unsigned char)*word)) {
        char *end;
        uint64_t number = strtoull(word, &end, 0);
        sum->number += is_negative ? -number : number;
        reader->has_failed |= *end != '\0';
        return;
    }
    const struct symbol *symbol = image_find_any_symbol(reader->image, word);
    if (!symbol || is_negative || sum->has_symbol || is_ambiguous(reader->image, symbol)) {
        reader->has_failed = true;
    } else if (accept(reader, "@tpoff") || accept(reader, "@TPOFF")) {
        sum->number += thread_offset(reader, symbol);
    } else {
        sum->number += symbol->address;
        sum->has_symbol = true;
    }
}

static struct sum read_sum(struct operand_reader *reader)
{
    struct sum sum = {0};
    bool is_negative = accept(reader, "-");
    do
        add_term(reader, is_negative, &sum);
    while ((is_negative = accept(reader, "-")) || accept(reader, "+"));
    return sum;
}

static const struct expr *sum_to_expr(struct arena *arena, struct sum sum)
{
    return expr_new(arena, (struct expr){.op = sum.has_symbol ? EXPR_ADDRESS : EXPR_CONSTANT,
                                         .value = sum.number});
}

static const struct expr *add_register(struct operand_reader *reader, const struct expr *address,
                                       struct register_part part, uint64_t scale)
{
    struct arena *arena = reader->arena;
    reader->has_failed |= part.dwarf_register >= DWARF_RIP;
    const struct expr *term =
        expr_extend(arena, operands_read_register(arena, &part), 8 * part.size, false);
    if (scale != 1)
        term = expr_binary(arena, EXPR_MULTIPLY, term, expr_constant(arena, scale));
    return address->op == EXPR_CONSTANT ? expr_offset(arena, term, (int64_t)address->value)
                                        : expr_binary(arena, EXPR_ADD, address, term);
}

static const struct expr *read_address(struct operand_reader *reader)
{
    struct sum displacement = *reader->at == '(' ? (struct sum){0} : read_sum(reader);
    const struct expr *address = sum_to_expr(reader->arena, displacement);
    if (!accept(reader, "("))
        return address;
    if (accept(reader, "%rip")) // `symbol(%rip)` is the symbol itself
        reader->has_failed |= !displacement.has_symbol;
    else if (*reader->at != ',')
        address = add_register(reader, address, read_register(reader), 1);
    if (accept(reader, ",")) {
        struct register_part index = read_register(reader);
        uint64_t scale = accept(reader, ",") ? read_sum(reader).number : 1;
        address = add_register(reader, address, index, scale);
    }
    reader->has_failed |= !accept(reader, ")");
    return address;
}

static struct value read_operand(struct operand_reader *reader, const struct type *type)
{
    struct arena *arena = reader->arena;
    if (accept(reader, "%fs:")) {
        struct expr pointer = {.op = EXPR_CONTEXT, .value = CONTEXT_THREAD_POINTER};
        return value_at_address(
            type, expr_binary(arena, EXPR_ADD, expr_new(arena, pointer), read_address(reader)));
    }
    if (*reader->at != '$' && *reader->at != '%')
        return value_at_address(type, read_address(reader));
    if (type_size(type) > sizeof(uint64_t))
        return (struct value){.type = type};
    if (accept(reader, "$"))
        return value_from_bits(arena, type, sum_to_expr(arena, read_sum(reader)));
    struct register_part part = read_register(reader);
    return value_from_bits(arena, type, operands_read_register(arena, &part));
}

struct value operands_parse(struct arena *arena, struct image *image, const char *text,
                            const struct type *type)
{
    struct operand_reader reader = {arena, image, text, false};
    struct value value = read_operand(&reader, type);
    return reader.has_failed || *reader.at ? (struct value){.type = type} : value;
}

const struct expr *operands_stack_pointer(struct arena *arena)
{
    return expr_register(arena, DWARF_RSP);
}
