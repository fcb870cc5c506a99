#include "arch/analysis.h"

#include "arch/x86_64/slots.h"

#include <string.h>

enum { MAX_HELPERS = 8, MAX_DEPTH = 2, MAX_INSTRUCTIONS = 2000 };

struct resolver_search {
    struct code *code;
    struct addresses *found;
    vec(const struct function *)
        bodies; // the resolver, and the functions that it leaves the choice to
    bool returns_null;
};

static const struct function *function_starting_at(struct code *code, uint64_t address)
{
    const struct chunk *chunk = code_chunk_at(code, address);
    return chunk && chunk->address == address ? chunk->function : NULL;
}

static void add_body(struct resolver_search *search, uint64_t address)
{
    const struct function *helper = function_starting_at(search->code, address);
    vec_each (body, &search->bodies)
        if (*body == helper)
            return;
    if (helper && search->bodies.count < MAX_HELPERS)
        vec_push(&search->bodies, helper);
}

// The function whose address an instruction loads: directly, or from a slot that can't change.
static uint64_t loaded_function(struct code *code, const struct instruction *instruction,
                                const struct full_instruction *full)
{
    const ZydisDecodedOperand *source = &full->operands[1];
    uint64_t address = 0;
    if (instruction->mnemonic == ZYDIS_MNEMONIC_LEA)
        address = instruction->target;
    else if (instruction->field_size)
        address = slots_find(code, instruction->target).address;
    else if (full->info.operand_count_visible == 2 &&
             source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
             image_facts(code->image)->header->e_type == ET_EXEC)
        address = source->imm.value.u;
    struct instruction first;
    return address && code_find_start(code, address, &first) ? address : 0;
}

static void add_helper(struct resolver_search *search, const struct instruction *instruction,
                       const struct function *body)
{
    if (instruction->target - body->address >= body->size)
        add_body(search, instruction->target);
}

static void read_body(struct resolver_search *search, const struct function *body)
{
    struct code *code = search->code;
    bool is_null = false;
    struct instruction at;
    for (uint64_t address = body->address;
         address - body->address < body->size && code_decode(code, address, &at);
         address += at.size) {
        struct full_instruction full;
        instruction_expand(&at, &full);
        uint64_t choice = instruction_is_direct(&at) || instruction_is_call(&at)
                              ? 0
                              : loaded_function(code, &at, &full);
        if (choice)
            vec_push(search->found, choice);

        if (instruction_is_direct(&at))
            add_helper(search, &at, body);
        if (instruction_is_call(&at) || instruction_writes(&full, ZYDIS_REGISTER_RAX))
            is_null = at.mnemonic == ZYDIS_MNEMONIC_XOR &&
                      operand_is_register(&full.operands[1], ZYDIS_REGISTER_RAX);
        search->returns_null |=
            at.flow == FLOW_RETURN && is_null && body == search->bodies.items[0];
    }
}

// The places that may hold a choice have a bit each: the general registers, and then the words
// below RBP, where unoptimised code keeps its variables. Any other operand has none.
enum { PLACE_RAX = 1, REGISTER_PLACES = 16, FRAME_PLACES = 48 };

static uint64_t place_of(const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        unsigned number = (unsigned)register_widen(operand->reg.value) - ZYDIS_REGISTER_RAX;
        return number < REGISTER_PLACES ? 1ULL << number : 0;
    }
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.base != ZYDIS_REGISTER_RBP ||
        operand->mem.index != ZYDIS_REGISTER_NONE)
        return 0;
    uint64_t slot = ~(uint64_t)operand->mem.disp.value / sizeof(uint64_t);
    return slot < FRAME_PLACES ? 1ULL << (REGISTER_PLACES + slot) : 0;
}

// `known` has the places that hold null, or a function that the code names. Returns those that do
// after the instruction.
static uint64_t known_after(struct code *code, const struct instruction *instruction,
                            uint64_t known)
{
    struct full_instruction full;
    instruction_expand(instruction, &full);
    uint64_t to = place_of(&full.operands[0]), from = place_of(&full.operands[1]);
    const ZydisDecodedOperand *source = &full.operands[1];
    bool is_function = loaded_function(code, instruction, &full);
    bool is_null = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !source->imm.value.u;
    bool is_source_known = is_function || is_null || (known & from);
    bool is_known =
        (instruction->mnemonic == ZYDIS_MNEMONIC_LEA && is_function) ||
        (instruction->mnemonic == ZYDIS_MNEMONIC_XOR && to == from) ||
        (instruction->mnemonic == ZYDIS_MNEMONIC_MOV && is_source_known) ||
        (full.info.meta.category == ZYDIS_CATEGORY_CMOV && is_source_known && (known & to));
    for (size_t i = 0; i < full.info.operand_count; i++)
        if (full.operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            known &= ~place_of(&full.operands[i]);
    return is_known ? known | to : known;
}

struct resolver_path {
    uint64_t address, known;
};

struct resolver_paths {
    VEC_OF(struct resolver_path);
};

// Where a computed jump leads is not worked out, so it may be any start of a block.
static void add_cases(struct code *code, struct resolver_path jump, struct resolver_paths *paths)
{
    const struct chunk *chunk = code_chunk_at(code, jump.address);
    bool is_start = false;
    struct instruction at;
    for (uint64_t address = chunk->address;
         address < chunk->function_end && code_decode(code, address, &at); address += at.size) {
        if (is_start)
            vec_push(paths, (struct resolver_path){address, jump.known});
        is_start = !instruction_continues(&at);
    }
}

// Whether every path from `start` returns null or a function that the code names.
static bool returns_known(struct code *code, uint64_t start, unsigned depth)
{
    scoped_arena arena = {0};
    scoped_map seen = {0}; // address -> what is known there on all paths so far
    scoped_vec struct resolver_paths paths = {0};
    vec_push(&paths, (struct resolver_path){start, 0});
    while (paths.count) {
        struct resolver_path path = paths.items[--paths.count];
        uint64_t *known = map_get(&seen, path.address);
        if (known && !(*known & ~path.known))
            continue;
        path.known &= known ? *known : UINT64_MAX;
        map_put(&seen, path.address, arena_copy(&arena, &path.known, 1, sizeof path.known));

        struct instruction at;
        if (seen.count > MAX_INSTRUCTIONS || !code_decode(code, path.address, &at) ||
            (at.flow == FLOW_RETURN && !(path.known & PLACE_RAX)) ||
            (at.flow == FLOW_INDIRECT_JUMP && at.field_size))
            return false;
        if (!instruction_is_call(&at))
            path.known = known_after(code, &at, path.known);
        else if (at.flow == FLOW_CALL && depth < MAX_DEPTH &&
                 returns_known(code, at.target, depth + 1))
            path.known |= PLACE_RAX;
        else
            path.known &= ~(uint64_t)PLACE_RAX;

        if (at.flow == FLOW_JUMP || at.flow == FLOW_BRANCH)
            vec_push(&paths, (struct resolver_path){at.target, path.known});
        if (at.flow == FLOW_INDIRECT_JUMP)
            add_cases(code, path, &paths);
        // A call that ends a function does not return.
        bool is_last = instruction_end(&at) == code_chunk_at(code, at.address)->function_end;
        if (instruction_continues(&at) && !(is_last && instruction_is_call(&at)))
            vec_push(&paths, (struct resolver_path){instruction_end(&at), path.known});
    }
    return true;
}

// glibc asks its loader for these two, and has only a fallback of its own.
static bool chooses_vdso(struct image *image, uint64_t resolver)
{
    static const char *const names[] = {"time", "gettimeofday"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct symbol *symbol = image_find_symbol(image, names[i]);
        if (symbol && symbol->address == resolver)
            return image_imports(image, "_rtld_global_ro");
    }
    return false;
}

const char *analysis_find_implementations(struct image *image, uint64_t resolver,
                                          struct addresses *found)
{
    scoped_vec struct addresses choices = {0};
    struct resolver_search search = {.code = code_of(image), .found = &choices};
    add_body(&search, resolver);
    for (size_t i = 0; i < search.bodies.count; i++)
        read_body(&search, search.bodies.items[i]);
    vec_fini(&search.bodies);
    const char *doubt = NULL;
    if (!returns_known(search.code, resolver, 0))
        doubt = chooses_vdso(image, resolver)
                    ? "it runs in the kernel's vDSO"
                    : "its implementation is read from memory at run time";

    // One that chooses nothing is there only to be run early by the loader.
    if (!choices.count && !doubt && search.returns_null)
        vec_push(&choices, resolver);
    addresses_sort(&choices);
    vec_each (choice, &choices)
        vec_push(found, *choice);
    return doubt || choices.count ? doubt : "its implementation is chosen in an unknown way";
}
