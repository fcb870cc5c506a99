#include "arch/analysis.h"

#include "arch/x86_64/slots.h"

#include <string.h>

enum { MAX_HELPERS = 8 };

struct search {
    struct code *code;
    struct addresses *found;
    vec(const struct function *)
        bodies; // the resolver, and the functions that it leaves the choice to
    const char *doubt;
    bool returns_null;
};

static const struct function *function_starting_at(struct code *code, uint64_t address)
{
    const struct chunk *chunk = code_chunk_at(code, address);
    return chunk && chunk->address == address ? chunk->function : NULL;
}

static void add_body(struct search *search, uint64_t address)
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

static void add_helper(struct search *search, const struct instruction *instruction,
                       const struct function *body)
{
    if (instruction->target - body->address >= body->size)
        add_body(search, instruction->target);
}

// RAX holds the choice at each return, so what was last put there in the order of the code tells
// whether the choice can be something other than a function that the resolver names.
static void read_body(struct search *search, const struct function *body)
{
    struct code *code = search->code;
    bool is_unknown = false, is_null = false;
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
        if (instruction_is_call(&at))
            is_unknown = at.flow != FLOW_CALL || !function_starting_at(code, at.target);
        else if (instruction_writes(&full, ZYDIS_REGISTER_RAX))
            is_unknown = !choice && full.operands[1].type != ZYDIS_OPERAND_TYPE_REGISTER &&
                         !(full.operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                           full.operands[1].mem.base == ZYDIS_REGISTER_RBP);
        if (instruction_is_call(&at) || instruction_writes(&full, ZYDIS_REGISTER_RAX))
            is_null = at.mnemonic == ZYDIS_MNEMONIC_XOR &&
                      operand_is_register(&full.operands[1], ZYDIS_REGISTER_RAX);
        search->returns_null |=
            at.flow == FLOW_RETURN && is_null && body == search->bodies.items[0];
        if (at.flow == FLOW_RETURN && is_unknown && body == search->bodies.items[0])
            search->doubt = "its implementation is read from memory at run time";
    }
}

static bool consults_vdso(struct search *search, const struct function *body)
{
    struct instruction at;
    for (uint64_t address = body->address;
         address - body->address < body->size && code_decode(search->code, address, &at);
         address += at.size) {
        uint64_t text = at.field_size || at.size <= sizeof(int32_t)
                            ? at.target
                            : read_distance(at.bytes + at.size - sizeof(int32_t));
        const uint8_t *name = image_bytes(search->code->image, text, strlen("__vdso_"));
        if (name && memcmp(name, "__vdso_", strlen("__vdso_")) == 0)
            return true;
    }
    return false;
}

const char *analysis_find_implementations(struct image *image, uint64_t resolver,
                                          struct addresses *found)
{
    scoped_vec struct addresses choices = {0};
    struct search search = {.code = code_of(image), .found = &choices};
    add_body(&search, resolver);
    for (size_t i = 0; i < search.bodies.count; i++) {
        read_body(&search, search.bodies.items[i]);
        if (consults_vdso(&search, search.bodies.items[i]))
            search.doubt = "it runs in the kernel's vDSO";
    }
    vec_fini(&search.bodies);

    // One that chooses nothing is there only to be run early by the loader.
    if (!choices.count && !search.doubt && search.returns_null)
        vec_push(&choices, resolver);
    addresses_sort(&choices);
    vec_each (choice, &choices)
        vec_push(found, *choice);
    return search.doubt || choices.count ? search.doubt
                                         : "its implementation is chosen in an unknown way";
}
