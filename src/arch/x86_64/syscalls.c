#include "arch/analysis.h"

#include "arch/x86_64/block.h"
#include "arch/x86_64/references.h"

#include <string.h>

struct wanted {
    struct image *image;
    const long *numbers;
    size_t count;
    const struct region *region;
    struct addresses *found;
};

enum finding { FINDING_OTHER, FINDING_UNKNOWN, FINDING_WANTED }; // the worst is last

enum { MAX_STEPS = 400 };

// A register that will be the number of the call, as it is before the instruction at `address`.
struct number_origin {
    uint64_t address;
    ZydisRegister holder;
};

struct origins {
    VEC_OF(struct number_origin);
};

static enum finding judge_number(const struct wanted *wanted, uint64_t number)
{
    for (size_t i = 0; i < wanted->count; i++)
        if ((uint32_t)wanted->numbers[i] == (uint32_t)number)
            return FINDING_WANTED;
    return FINDING_OTHER;
}

static bool survives_calls(ZydisRegister holder)
{
    return holder == ZYDIS_REGISTER_RBX || holder == ZYDIS_REGISTER_RBP ||
           (holder >= ZYDIS_REGISTER_R12 && holder <= ZYDIS_REGISTER_R15);
}

static void add_origin(struct origins *origins, struct number_origin new)
{
    vec_each (origin, origins)
        if (origin->address == new.address && origin->holder == new.holder)
            return;
    vec_push(origins, new);
}

// Goes back over one instruction, which either sets `holder` or passes the question on.
static enum finding step_back(const struct wanted *wanted, const struct instruction *instruction,
                              ZydisRegister holder, struct origins *origins)
{
    if ((instruction_is_call(instruction) && !survives_calls(holder)) ||
        (instruction->flow == FLOW_SYSCALL && holder == ZYDIS_REGISTER_RAX))
        return FINDING_UNKNOWN;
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
            return FINDING_UNKNOWN;
        if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return judge_number(wanted, source->imm.value.u);
        if (source->type != ZYDIS_OPERAND_TYPE_REGISTER)
            return FINDING_UNKNOWN;
        holder = register_widen(source->reg.value);
    }
    add_origin(origins, (struct number_origin){instruction->address, holder});
    return FINDING_OTHER;
}

// Follows RAX backwards along every path to a system call.
static enum finding trace_number(const struct wanted *wanted, uint64_t address)
{
    struct code *code = code_of(wanted->image);
    scoped_vec struct origins origins = {0};
    vec_push(&origins, (struct number_origin){address, ZYDIS_REGISTER_RAX});
    enum finding finding = FINDING_OTHER;
    for (size_t i = 0; i < origins.count && finding == FINDING_OTHER; i++) {
        struct number_origin origin = origins.items[i];
        scoped_vec struct branches ways_in = {0};
        struct instruction before;
        if (i == MAX_STEPS ||
            !references_find(code, origin.address, origin.address + 1, &ways_in) ||
            !code_find(code, origin.address - 1, &before))
            return FINDING_UNKNOWN;
        if (instruction_continues(&before))
            vec_push(&ways_in, before);
        vec_each (way, &ways_in) {
            enum finding found = step_back(wanted, way, origin.holder, &origins);
            finding = found > finding ? found : finding;
        }
    }
    return finding;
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

// Whether decoding can arrive at `offset` from somewhere before it. Of any fifteen bytes of code
// one starts an instruction, so this needs no table of functions, which most programs are thus
// spared.
static bool may_be_instruction(const struct region *region, size_t offset)
{
    enum { LEAD = 40 };
    if (offset < LEAD)
        return true;
    uint64_t starts = (1 << ZYDIS_MAX_INSTRUCTION_LENGTH) - 1;
    for (size_t at = 0; at < LEAD; at++) {
        size_t from = offset - LEAD + at;
        struct instruction instruction;
        if (starts >> at & 1 &&
            instruction_decode(region->bytes + from, region->size - from, 0, &instruction))
            starts |= 1ULL << (at + instruction.size);
    }
    return starts >> LEAD & 1 || starts >> LEAD == 0; // the latter after data
}

static inline block pick_syscalls(void *context, const uint8_t *bytes, size_t offset)
{
    (void)context, (void)offset;
    return block_equal(bytes, OPCODE_ESCAPE) & block_equal(bytes + 1, OPCODE_SYSCALL);
}

static void examine(void *context, const uint8_t *bytes, size_t offset)
{
    enum { OPCODE_MOV_EAX = 0xb8, MOV_SIZE = 5, NUMBER_LIMIT = 1024 };
    const struct wanted *wanted = context;
    const struct region *region = wanted->region;
    uint64_t address = region->address + offset;

    // Nine in ten follow `mov eax, NUMBER`. Most false matches are the low half of a small
    // distance, whose high half no code would have after a system call.
    const uint8_t *move = offset >= MOV_SIZE ? region->bytes + offset - MOV_SIZE : NULL;
    bool follows_number = move && *move == OPCODE_MOV_EAX && read_distance(move + 1) < NUMBER_LIMIT;
    bool is_distance =
        offset + 4 <= region->size && (!bytes[2] || (bytes[2] & bytes[3]) == UINT8_MAX);
    if (!follows_number && (is_distance || !may_be_instruction(region, offset)))
        return;
    struct code *code = code_of(wanted->image);
    if (follows_number && judge_number(wanted, read_distance(move + 1)) == FINDING_OTHER &&
        !references_may_branch_to(code, address))
        return;

    struct instruction instruction;
    if (!code_find_start(code, address, &instruction) || is_cancellation_point(code, address))
        return;
    // What follows a function may be data. It is taken for code only if all of it decodes.
    struct chunk *chunk = code_chunk_at(code, address);
    if ((address < chunk->function_end || code_decode_chunk(code, chunk)) &&
        trace_number(wanted, address) != FINDING_OTHER)
        vec_push(wanted->found, address);
}

static void scan_syscalls(struct wanted *wanted)
{
    size_t count = 0;
    for (const struct region *region = image_regions(wanted->image, &count); count--; region++) {
        wanted->region = region;
        if (region->is_code)
            block_scan(image_load_region(wanted->image, region), region->size, region->size, wanted,
                       pick_syscalls, examine);
    }
}

// Only an image whose code had to be analysed remembers the answer.
void analysis_find_syscalls(struct image *image, const long *numbers, size_t count,
                            struct addresses *found)
{
    struct code *code = image_attachment(image);
    size_t key_size = count * sizeof *numbers;
    const struct addresses *known = code ? map_get_bytes(&code->syscalls, numbers, key_size) : NULL;
    scoped_vec struct addresses fresh = {0};
    if (!known)
        scan_syscalls(&(struct wanted){image, numbers, count, .found = &fresh});
    const struct addresses *answer = known ? known : &fresh;
    vec_each (address, answer)
        vec_push(found, *address);
    if (known || !(code = image_attachment(image)))
        return;
    struct addresses *kept = arena_new(&code->arena, struct addresses);
    kept->items = arena_copy(&code->arena, fresh.items, fresh.count, sizeof *fresh.items);
    kept->count = fresh.count;
    map_put_bytes(&code->syscalls, numbers, key_size, kept);
}
