// The System V AMD64 convention, as section 3.2.3 of the psABI gives it: each eightbyte of a small
// object gets a class, and the classes choose the registers.
#include "arch/convention.h"

#include "arch/x86_64/dwarf_registers.h"

enum { WORD = 8, MAX_WORDS = 2, SSE_ARGUMENTS = 8 };
// The first versions that keep a 128-bit integer whole, and that use a register it has passed over.
enum { FIRST_UNSPLITTING_CLANG = 18, FIRST_FIXED_CLANG = 20 };

static const unsigned integer_arguments[] = {DWARF_RDI, DWARF_RSI, DWARF_RDX,
                                             DWARF_RCX, DWARF_R8,  DWARF_R9};
static const unsigned integer_results[] = {DWARF_RAX, DWARF_RDX};

enum word_class {
    CLASS_NONE,
    CLASS_INTEGER,
    CLASS_SSE,
    CLASS_SSEUP,
    CLASS_X87,
    CLASS_X87UP,
    CLASS_MEMORY
};

struct eightbyte_classes {
    enum word_class words[MAX_WORDS];
    enum { IN_WORDS, IN_MEMORY, BY_REFERENCE, IN_WIDE_VECTOR } how;
    bool is_assumed;
};

static void merge(struct eightbyte_classes *classes, uint64_t offset, enum word_class added)
{
    if (offset / WORD >= MAX_WORDS)
        return;
    enum word_class *word = &classes->words[offset / WORD];
    if (*word == added || *word == CLASS_NONE)
        *word = added;
    else if (*word != CLASS_MEMORY && (*word == CLASS_INTEGER || added == CLASS_INTEGER))
        *word = CLASS_INTEGER;
    else
        *word = *word >= CLASS_X87 || added >= CLASS_X87 ? CLASS_MEMORY : CLASS_SSE;
}

static void classify_part(struct dialect dialect, const struct type *type, uint64_t offset,
                          bool checks_alignment, struct eightbyte_classes *classes);

static void classify_members(struct dialect dialect, const struct type *type, uint64_t offset,
                             bool checks_alignment, struct eightbyte_classes *classes)
{
    const struct type_body *body = type_body(type);
    classes->is_assumed |= !body->is_complete;
    for (size_t i = 0; i < body->member_count; i++) {
        const struct type_member *member = &body->members[i];
        uint64_t at = offset + member->offset;
        if (member->bit_count) {
            merge(classes, at, CLASS_INTEGER);
            merge(classes, at + (member->bit_offset + member->bit_count - 1U) / 8, CLASS_INTEGER);
        } else {
            classify_part(dialect, member->type, at, checks_alignment, classes);
        }
    }
}

static void classify_scalar(const struct type *type, uint64_t offset,
                            struct eightbyte_classes *classes)
{
    enum word_class low = CLASS_INTEGER, high = CLASS_INTEGER;
    if (type->kind == TYPE_FLOAT && type->format == FLOAT_EXTENDED) {
        low = CLASS_X87;
        high = CLASS_X87UP;
    } else if (type->kind == TYPE_FLOAT || (type->kind == TYPE_VECTOR && type->size >= WORD)) {
        low = CLASS_SSE;
        high = CLASS_SSEUP;
    }
    // Compilers and their versions disagree on vectors of one element.
    classes->is_assumed |=
        type->kind == TYPE_UNKNOWN || (type->kind == TYPE_VECTOR && type->count < 2);
    merge(classes, offset, low);
    if (type->size > WORD)
        merge(classes, offset + WORD, high);
}

static void classify_part(struct dialect dialect, const struct type *type, uint64_t offset,
                          bool checks_alignment, struct eightbyte_classes *classes)
{
    type = type_strip(type);
    if (type_is_record(type)) {
        classify_members(dialect, type, offset, checks_alignment, classes);
    } else if (type->kind == TYPE_ARRAY || type->kind == TYPE_COMPLEX) {
        // gcc judges an array of packed structs by its first element.
        uint64_t stride = type_size(type->target);
        for (uint64_t i = 0; stride && i < type->count && i * stride < MAX_WORDS * WORD; i++)
            classify_part(dialect, type->target, offset + i * stride,
                          checks_alignment && (i == 0 || dialect.compiler != COMPILER_GCC),
                          classes);
    } else if (checks_alignment && offset % type_alignment(type)) {
        classes->how = IN_MEMORY;
    } else if (type->kind != TYPE_VOID) {
        classify_scalar(type, offset, classes);
    }
}

bool convention_is_lone_vector(const struct type *type)
{
    const struct type_body *body = type_body(type);
    if (type_is_record(type) && body->member_count == 1)
        return type_size(body->members[0].type) == body->size &&
               convention_is_lone_vector(body->members[0].type);
    return type_strip(type)->kind == TYPE_VECTOR;
}

static bool is_empty(const struct type *type)
{
    type = type_strip(type);
    if (type->kind == TYPE_ARRAY)
        return is_empty(type->target);
    const struct type_body *body = type_body(type);
    for (size_t i = 0; type_is_record(type) && i < body->member_count; i++)
        if (!is_empty(body->members[i].type))
            return false;
    return type_is_record(type) && body->is_complete;
}

static struct eightbyte_classes classify(struct dialect dialect, const struct type *type)
{
    type = type_strip(type);
    // A class that DWARF only declares nearly always has a constructor or a virtual table.
    if (type_is_record(type) && type_body(type)->passing != PASS_BY_VALUE)
        return (struct eightbyte_classes){.how = BY_REFERENCE,
                                          .is_assumed = type_body(type)->passing == PASS_UNKNOWN};
    if (type_size(type) > MAX_WORDS * WORD) {
        if (dialect.compiler == COMPILER_GCC && is_empty(type))
            return (struct eightbyte_classes){0};
        // Whether a wide vector has a register depends on compiler flags.
        bool is_vector = convention_is_lone_vector(type);
        return (struct eightbyte_classes){.how = is_vector ? IN_WIDE_VECTOR : IN_MEMORY,
                                          .is_assumed = is_vector};
    }
    struct eightbyte_classes classes = {0};
    classify_part(dialect, type, 0, true, &classes);
    enum word_class *words = classes.words;
    if (words[0] == CLASS_MEMORY || words[1] == CLASS_MEMORY ||
        (words[1] == CLASS_X87UP) != (words[0] == CLASS_X87))
        classes.how = IN_MEMORY;
    if (words[1] == CLASS_SSEUP && words[0] != CLASS_SSE)
        words[1] = CLASS_SSE;
    return classes;
}

struct allocator {
    struct arena *arena;
    struct dialect dialect;
    const unsigned *integer_registers;
    unsigned integer_limit;
    unsigned integers, vectors;
    unsigned integers_overlooked; // what clang before 20 uses without counting it
    uint64_t stack_bytes;
    bool is_guessing;
};

static const struct expr *register_bytes(struct arena *arena, unsigned number, uint32_t from)
{
    return expr_new(arena, (struct expr){.op = EXPR_REGISTER, .value = number, .size = from});
}

static struct place take_stack(struct allocator *allocator, uint64_t size, uint64_t alignment)
{
    alignment = alignment < WORD ? WORD : alignment;
    uint64_t start = (allocator->stack_bytes + alignment - 1) / alignment * alignment;
    allocator->stack_bytes = start + size;
    if (allocator->stack_bytes > INT32_MAX - WORD)
        return (struct place){.kind = PLACE_NONE};
    int32_t offset = (int32_t)start + WORD; // past the return address
    return (struct place){
        .kind = PLACE_STACK,
        .stack_offset = offset,
        .address =
            expr_offset(allocator->arena, expr_register(allocator->arena, DWARF_RSP), offset)};
}

static const struct expr *take_word(struct allocator *allocator, enum word_class class,
                                    unsigned index)
{
    struct arena *arena = allocator->arena;
    switch (class) {
    case CLASS_INTEGER:
        if (allocator->integers < allocator->integer_limit)
            return expr_register(arena, allocator->integer_registers[allocator->integers++]);
        return expr_load(arena, take_stack(allocator, WORD, WORD).address, WORD);
    case CLASS_SSE:
        return expr_register(arena, DWARF_XMM0 + allocator->vectors++);
    case CLASS_SSEUP:
        return register_bytes(arena, DWARF_XMM0 + allocator->vectors - 1, WORD);
    case CLASS_X87:
    case CLASS_X87UP:
        return register_bytes(arena, DWARF_ST0, index * WORD);
    default:
        return NULL;
    }
}

static struct place take_words(struct allocator *allocator, const struct eightbyte_classes *classes,
                               uint64_t size)
{
    struct piece *pieces = arena_alloc(allocator->arena, MAX_WORDS, sizeof *pieces);
    uint32_t count = 0;
    for (unsigned i = 0; i < MAX_WORDS; i++) {
        const struct expr *word = take_word(allocator, classes->words[i], i);
        uint64_t left = size - (uint64_t)i * WORD;
        if (word)
            pieces[count++] =
                (struct piece){word, (uint8_t)(i * WORD), (uint8_t)(left < WORD ? left : WORD)};
    }
    return (struct place){.kind = PLACE_PIECES, .pieces = pieces, .piece_count = count};
}

static unsigned count_class(const struct eightbyte_classes *classes, enum word_class class)
{
    return (unsigned)(classes->words[0] == class) + (classes->words[1] == class);
}

static struct place place_in_words(struct allocator *allocator, const struct type *type,
                                   const struct eightbyte_classes *classes)
{
    unsigned integers = count_class(classes, CLASS_INTEGER);
    unsigned counted = allocator->integers - allocator->integers_overlooked;
    bool fits = counted + integers <= allocator->integer_limit &&
                allocator->vectors + count_class(classes, CLASS_SSE) <= SSE_ARGUMENTS &&
                !count_class(classes, CLASS_X87);
    // Older versions of LLVM take a 128-bit integer for two arguments.
    struct dialect dialect = allocator->dialect;
    bool is_wide = integers == MAX_WORDS && !type_is_record(type) && type->kind != TYPE_COMPLEX;
    bool is_in_old_clang =
        is_wide && dialect.compiler == COMPILER_CLANG && dialect.version < FIRST_FIXED_CLANG;
    bool is_split = is_in_old_clang && dialect.version < FIRST_UNSPLITTING_CLANG;
    if (!fits && is_in_old_clang)
        allocator->integers_overlooked += allocator->integer_limit - allocator->integers;
    if (fits && allocator->integers_overlooked)
        allocator->integers_overlooked -= integers;
    if (fits || is_split)
        return take_words(allocator, classes, type_size(type));
    if (is_in_old_clang)
        allocator->integers = allocator->integer_limit;
    return take_stack(allocator, type_size(type), type_alignment(type));
}

static void place_parameter(struct allocator *allocator, struct value *value)
{
    const struct type *type = type_strip(value->type);
    struct eightbyte_classes classes = classify(allocator->dialect, type);
    allocator->is_guessing |= classes.is_assumed;
    value->place = (struct place){.kind = PLACE_NONE};
    if (classes.how == IN_WORDS) {
        value->place = place_in_words(allocator, type, &classes);
    } else if (classes.how == IN_MEMORY) {
        value->place = take_stack(allocator, type_size(type), type_alignment(type));
    } else if (classes.how == BY_REFERENCE) {
        value->place = value_at_address(type, take_word(allocator, CLASS_INTEGER, 0)).place;
    } else if (allocator->vectors < SSE_ARGUMENTS) {
        allocator->vectors++;
    }
    value->is_guessed = allocator->is_guessing;
}

static struct place extended_pair(struct arena *arena)
{
    enum { COUNT = 2 * MAX_WORDS };
    struct piece *pieces = arena_alloc(arena, COUNT, sizeof *pieces);
    for (unsigned i = 0; i < COUNT; i++)
        pieces[i] =
            (struct piece){register_bytes(arena, DWARF_ST0 + i / MAX_WORDS, i % MAX_WORDS * WORD),
                           (uint8_t)(i * WORD), WORD};
    return (struct place){.kind = PLACE_PIECES, .pieces = pieces, .piece_count = COUNT};
}

static void place_result(struct allocator *arguments, struct value *result)
{
    const struct type *type = type_strip(result->type);
    struct eightbyte_classes classes = classify(arguments->dialect, type);
    arguments->is_guessing = classes.is_assumed;
    result->is_guessed = classes.is_assumed;
    result->place = (struct place){.kind = PLACE_NONE};
    struct allocator own = {arguments->arena, arguments->dialect, integer_results, MAX_WORDS,
                            .integers = 0};
    if (type->kind == TYPE_COMPLEX && type->target->format == FLOAT_EXTENDED) {
        result->place = extended_pair(own.arena);
    } else if (classes.how == IN_WORDS) {
        result->place = take_words(&own, &classes, type_size(type));
    } else if (classes.how != IN_WIDE_VECTOR) {
        arguments->integers++;
        result->place = value_at_address(type, expr_register(own.arena, DWARF_RAX)).place;
    }
}

void convention_place(struct arena *arena, struct dialect dialect, struct value *result,
                      struct value *parameters, size_t count)
{
    struct allocator allocator = {arena, dialect, integer_arguments, COUNT_OF(integer_arguments),
                                  .integers = 0};
    if (result)
        place_result(&allocator, result);
    for (size_t i = 0; i < count; i++)
        place_parameter(&allocator, &parameters[i]);
}

uint64_t convention_address_registers(void)
{
    uint64_t registers = 0;
    for (size_t i = 0; i < COUNT_OF(integer_arguments); i++)
        registers |= 1ULL << integer_arguments[i];
    return registers;
}

uint64_t convention_argument_registers(void)
{
    return convention_address_registers() | ((1ULL << SSE_ARGUMENTS) - 1) << DWARF_XMM0;
}

static bool is_stack_pointer(const struct expr *expr)
{
    return expr->op == EXPR_REGISTER && expr->value == DWARF_RSP;
}

// Whether `expr` uses the stack pointer for anything but to reach above the return address.
static bool reads_own_frame(const struct expr *expr)
{
    if (!expr)
        return false;
    if (expr->op == EXPR_ADD && is_stack_pointer(expr->a) && expr->b->op == EXPR_CONSTANT)
        return expr->b->value < WORD || expr->b->value > INT32_MAX;
    return is_stack_pointer(expr) || reads_own_frame(expr->a) || reads_own_frame(expr->b);
}

bool convention_adopt(struct value *value)
{
    struct place *place = &value->place;
    if (value_registers(value) & ~(convention_argument_registers() | 1ULL << DWARF_RSP) ||
        reads_own_frame(place->address))
        return false;
    for (uint32_t i = 0; i < place->piece_count; i++)
        if (reads_own_frame(place->pieces[i].value))
            return false;
    const struct expr *address = place->address;
    if (address && address->op == EXPR_ADD && is_stack_pointer(address->a)) {
        place->kind = PLACE_STACK;
        place->stack_offset = (int32_t)address->b->value;
    }
    return true;
}
