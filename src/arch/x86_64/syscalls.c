#include "arch/analysis.h"

#include "arch/x86_64/references.h"

#include <emmintrin.h>
#include <string.h>

struct wanted {
    struct code *code;
    const long *numbers;
    size_t count;
};

enum verdict { VERDICT_OTHER, VERDICT_UNKNOWN, VERDICT_WANTED }; // the worst is last

enum { MAX_STEPS = 400 };

// A register that will be the number of the call, as it is before the instruction at `address`.
struct origin {
    uint64_t address;
    ZydisRegister holder;
};

struct origins {
    VEC_OF(struct origin);
};

static enum verdict judge_number(const struct wanted *wanted, uint64_t number)
{
    for (size_t i = 0; i < wanted->count; i++)
        if ((uint32_t)wanted->numbers[i] == (uint32_t)number)
            return VERDICT_WANTED;
    return VERDICT_OTHER;
}

static bool survives_calls(ZydisRegister holder)
{
    return holder == ZYDIS_REGISTER_RBX || holder == ZYDIS_REGISTER_RBP ||
           (holder >= ZYDIS_REGISTER_R12 && holder <= ZYDIS_REGISTER_R15);
}

static void add_origin(struct origins *origins, struct origin new)
{
    vec_each (origin, origins)
        if (origin->address == new.address && origin->holder == new.holder)
            return;
    vec_push(origins, new);
}

// Goes back over one instruction, which either sets `holder` or passes the question on.
static enum verdict step_back(const struct wanted *wanted, const struct instruction *instruction,
                              ZydisRegister holder, struct origins *origins)
{
    if ((instruction_is_call(instruction) && !survives_calls(holder)) ||
        (instruction->flow == FLOW_SYSCALL && holder == ZYDIS_REGISTER_RAX))
        return VERDICT_UNKNOWN;
    struct full_instruction full;
    instruction_expand(instruction, &full);
    if (instruction_writes(&full, holder)) {
        const ZydisDecodedOperand *source = &full.operands[1];
        bool is_whole =
            operand_is_register(&full.operands[0], holder) && full.operands[0].size >= 32;
        if (is_whole && instruction->mnemonic == ZYDIS_MNEMONIC_XOR &&
            operand_is_register(source, holder))
            return judge_number(wanted, 0);
        if (!is_whole || (instruction->mnemonic != ZYDIS_MNEMONIC_MOV &&
                          instruction->mnemonic != ZYDIS_MNEMONIC_MOVSXD))
            return VERDICT_UNKNOWN;
        if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return judge_number(wanted, source->imm.value.u);
        if (source->type != ZYDIS_OPERAND_TYPE_REGISTER)
            return VERDICT_UNKNOWN;
        holder = register_widen(source->reg.value);
    }
    add_origin(origins, (struct origin){instruction->address, holder});
    return VERDICT_OTHER;
}

// Follows RAX backwards along every path to a system call.
static enum verdict trace_number(const struct wanted *wanted, uint64_t address)
{
    struct code *code = wanted->code;
    scoped_vec struct origins origins = {0};
    vec_push(&origins, (struct origin){address, ZYDIS_REGISTER_RAX});
    enum verdict verdict = VERDICT_OTHER;
    for (size_t i = 0; i < origins.count && verdict == VERDICT_OTHER; i++) {
        struct origin origin = origins.items[i];
        scoped_vec struct branches ways_in = {0};
        struct instruction before;
        if (i == MAX_STEPS ||
            !references_find(code, origin.address, origin.address + 1, &ways_in) ||
            !code_find(code, origin.address - 1, &before))
            return VERDICT_UNKNOWN;
        if (instruction_continues(&before))
            vec_push(&ways_in, before);
        vec_each (way, &ways_in) {
            enum verdict found = step_back(wanted, way, origin.holder, &origins);
            verdict = found > verdict ? found : verdict;
        }
    }
    return verdict;
}

// The stub for calls that pthread_cancel() can interrupt starts by reading the thread's flag. Its
// signal handler goes by the interrupted address, and no call that changes a process is made there.
static bool is_cancellation_point(struct code *code, uint64_t address)
{
    enum { STUB_SIZE = 48 };
    static const uint8_t load_flag[] = {OPCODE_LOAD, 0x07}; // mov eax, [rdi]
    static const uint8_t take_number[] = {0x49, 0x89, 0xfb,
                                          0x48, 0x89, 0xf0}; // mov r11, rdi; mov rax, rsi
    const uint8_t *stub = image_bytes(code->image, address - STUB_SIZE, STUB_SIZE);
    return stub && memmem(stub, STUB_SIZE, load_flag, sizeof load_flag) &&
           memmem(stub, STUB_SIZE, take_number, sizeof take_number);
}

// `mov eax, NUMBER` right before it settles nine in ten, whether or not these bytes are code. A
// branch past the MOV could bring another number, but compilers share such a tail only after it.
static bool is_plainly_other(const struct wanted *wanted, const struct region *region,
                             size_t offset)
{
    enum { OPCODE_MOV_EAX = 0xb8, MOV_SIZE = 5 };
    const uint8_t *move = region->bytes + offset - MOV_SIZE;
    if (offset < MOV_SIZE || *move != OPCODE_MOV_EAX ||
        judge_number(wanted, read_distance(move + 1)) == VERDICT_WANTED)
        return false;
    return read_distance(move + 1) < 1024 &&
           !references_may_branch_to(wanted->code, region->address + offset);
}

static void examine(const struct wanted *wanted, const struct region *region, size_t offset,
                    struct addresses *found)
{
    // Most matches are the low half of a small distance or offset, and no code goes on like that.
    const uint8_t *after = region->bytes + offset + 2;
    bool is_distance =
        offset + 4 <= region->size && (after[0] == 0 || (after[0] == 0xff && after[1] == 0xff));
    uint64_t address = region->address + offset;
    struct instruction instruction;
    if (is_distance || is_plainly_other(wanted, region, offset) ||
        !code_find_start(wanted->code, address, &instruction) ||
        is_cancellation_point(wanted->code, address))
        return;
    // What follows a function may be data. It is taken for code only if all of it decodes.
    struct chunk *chunk = code_chunk_at(wanted->code, address);
    if (address >= chunk->function_end && !code_decode_chunk(wanted->code, chunk))
        return;
    if (trace_number(wanted, address) != VERDICT_OTHER)
        vec_push(found, address);
}

static void search(const struct wanted *wanted, const struct region *region,
                   struct addresses *found)
{
    size_t offset = 0;
    for (; offset + sizeof(__m128i) < region->size; offset += sizeof(__m128i)) {
        __m128i first = _mm_loadu_si128((const void *)(region->bytes + offset));
        __m128i second = _mm_loadu_si128((const void *)(region->bytes + offset + 1));
        __m128i both = _mm_cmpeq_epi8(first, _mm_set1_epi8(OPCODE_ESCAPE)) &
                       _mm_cmpeq_epi8(second, _mm_set1_epi8(OPCODE_SYSCALL));
        for (unsigned hits = (unsigned)_mm_movemask_epi8(both); hits; hits &= hits - 1)
            examine(wanted, region, offset + (size_t)__builtin_ctz(hits), found);
    }
    for (; offset + 1 < region->size; offset++)
        if (region->bytes[offset] == OPCODE_ESCAPE && region->bytes[offset + 1] == OPCODE_SYSCALL)
            examine(wanted, region, offset, found);
}

void analysis_find_syscalls(struct image *image, const long *numbers, size_t count,
                            struct addresses *found)
{
    struct wanted wanted = {code_of(image), numbers, count};
    size_t region_count = 0;
    for (const struct region *region = image_regions(image, &region_count); region_count--;
         region++)
        if (region->is_code)
            search(&wanted, region, found);
}
