// Follows values through the registers of one function, along every path that its direct branches
// allow. A jump table, a tail call and a cold part end a path.
#include "arch/convention.h"

#include "arch/analysis.h"
#include "arch/x86_64/code.h"
#include "arch/x86_64/dwarf_registers.h"
#include "arch/x86_64/slots.h"
#include "base/map.h"

#include <string.h>

enum { MAX_STEPS = 3000 };

#define BIT(number) (1ULL << (number))

static const uint64_t stack_registers = BIT(DWARF_RSP) | BIT(DWARF_RBP);

struct register_path {
    uint64_t address, state;
};

// A state is a set of bits, each of which spreads on its own. So an instruction needs another visit
// only for bits that have not been there.
struct register_walk {
    const struct function *function;
    const uint8_t *bytes;
    vec(struct register_path) pending;
    struct map visited; // address -> the bits that have been there
    unsigned steps;
    struct register_path at;
    struct instruction instruction;
    struct full_instruction full;
};

static bool is_inside(const struct register_walk *walk, uint64_t address)
{
    return address - walk->function->address < walk->function->size;
}

static void walk_init(struct register_walk *walk, struct image *image,
                      const struct function *function, struct register_path start)
{
    *walk = (struct register_walk){function,
                                   .bytes = image_bytes(image, function->address, function->size)};
    if (walk->bytes)
        vec_push(&walk->pending, start);
}

static void walk_fini(struct register_walk *walk)
{
    vec_fini(&walk->pending);
    map_fini(&walk->visited);
}

static bool walk_visit(struct register_walk *walk)
{
    const uint64_t reached = BIT(63);
    uint64_t address = walk->at.address, offset = address - walk->function->address;
    uint64_t seen = (uintptr_t)map_get(&walk->visited, address), state = walk->at.state | reached;
    if (!is_inside(walk, address) || !(state & ~seen))
        return false;
    map_put(&walk->visited, address, (void *)(uintptr_t)(seen | state));
    return instruction_decode(walk->bytes + offset, walk->function->size - offset, address,
                              &walk->instruction);
}

// Moves on from the last instruction, with the state that it left, and decodes the next. Its
// operands are left out where nothing is being followed.
static bool walk_next(struct register_walk *walk, bool goes_on)
{
    const struct instruction *instruction = &walk->instruction;
    if (goes_on && (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH))
        vec_push(&walk->pending, (struct register_path){instruction->target, walk->at.state});
    walk->at.address = instruction_end(instruction);
    bool has_next =
        goes_on && walk->steps && instruction_continues(instruction) && walk_visit(walk);
    while (!has_next && walk->pending.count) {
        walk->at = walk->pending.items[--walk->pending.count];
        has_next = walk_visit(walk);
    }
    if (!has_next || walk->steps++ > MAX_STEPS)
        return false;
    walk->full.info.operand_count = 0;
    walk->full.info.mnemonic = ZYDIS_MNEMONIC_NOP;
    if (walk->at.state && instruction->mnemonic != ZYDIS_MNEMONIC_NOP &&
        !instruction_is_direct(instruction))
        instruction_expand(instruction, &walk->full);
    return true;
}

// Whether the instruction names a register only to give it a new value, or to move the stack.
static bool ignores_old_value(const struct full_instruction *full)
{
    const ZydisDecodedOperand *operands = full->operands;
    unsigned count = full->info.operand_count_visible;
    switch (full->info.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        return true;
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_AND:
        return operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
               operands[1].imm.value.s == (full->info.mnemonic == ZYDIS_MNEMONIC_OR ? -1 : 0);
    case ZYDIS_MNEMONIC_SBB:
    case ZYDIS_MNEMONIC_PCMPEQD:
    case ZYDIS_MNEMONIC_VPCMPEQD:
        return operands[count - 1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
               operands[count - 2].type == ZYDIS_OPERAND_TYPE_REGISTER &&
               operands[count - 1].reg.value == operands[count - 2].reg.value;
    default:
        return instruction_clears(full);
    }
}

// Whether an operand only gives the lanes that the instruction leaves alone. Compilers put any free
// register there.
static bool is_merged_into(const struct full_instruction *full, unsigned index)
{
    switch (full->info.mnemonic) {
    case ZYDIS_MNEMONIC_CVTSI2SD:
    case ZYDIS_MNEMONIC_CVTSI2SS:
    case ZYDIS_MNEMONIC_CVTSD2SS:
    case ZYDIS_MNEMONIC_CVTSS2SD:
    case ZYDIS_MNEMONIC_SQRTSD:
    case ZYDIS_MNEMONIC_SQRTSS:
    case ZYDIS_MNEMONIC_RCPSS:
    case ZYDIS_MNEMONIC_RSQRTSS:
    case ZYDIS_MNEMONIC_ROUNDSD:
    case ZYDIS_MNEMONIC_ROUNDSS:
    case ZYDIS_MNEMONIC_MOVHLPS:
    case ZYDIS_MNEMONIC_MOVLPS:
    case ZYDIS_MNEMONIC_MOVLPD:
    case ZYDIS_MNEMONIC_PINSRW:
    case ZYDIS_MNEMONIC_PUNPCKLBW:
    case ZYDIS_MNEMONIC_PUNPCKHBW:
    case ZYDIS_MNEMONIC_PUNPCKLWD:
    case ZYDIS_MNEMONIC_PUNPCKHWD:
        return index == 0;
    case ZYDIS_MNEMONIC_VCVTSI2SD:
    case ZYDIS_MNEMONIC_VCVTSI2SS:
    case ZYDIS_MNEMONIC_VCVTUSI2SD:
    case ZYDIS_MNEMONIC_VCVTUSI2SS:
    case ZYDIS_MNEMONIC_VCVTSD2SS:
    case ZYDIS_MNEMONIC_VCVTSS2SD:
    case ZYDIS_MNEMONIC_VSQRTSD:
    case ZYDIS_MNEMONIC_VSQRTSS:
    case ZYDIS_MNEMONIC_VRCPSS:
    case ZYDIS_MNEMONIC_VRSQRTSS:
    case ZYDIS_MNEMONIC_VROUNDSD:
    case ZYDIS_MNEMONIC_VROUNDSS:
    case ZYDIS_MNEMONIC_VPINSRW:
        return full->operands[index].encoding == ZYDIS_OPERAND_ENCODING_NDSNDD;
    default:
        return false;
    }
}

static struct register_use use_of(const struct full_instruction *full)
{
    struct register_use use = {0};
    bool is_narrow_sum = full->info.mnemonic == ZYDIS_MNEMONIC_LEA && full->operands[0].size < 64;
    for (unsigned i = 0; i < full->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &full->operands[i];
        uint64_t read = 0;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            read = register_dwarf_bit(operand->mem.base) | register_dwarf_bit(operand->mem.index);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            uint64_t bit = register_dwarf_bit(operand->reg.value);
            if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ && !ignores_old_value(full) &&
                !is_merged_into(full, i))
                read = bit;
            if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
                use.overwritten |= bit;
        }
        use.read |= read;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY ? !is_narrow_sum : operand->size >= 64)
            use.read_whole |= read;
    }
    return use;
}

// Unoptimised gcc builds a wide integer from whatever two registers hold, and at once replaces
// that.
static bool is_dead_copy(const struct register_walk *walk)
{
    const ZydisDecodedOperand *to = &walk->full.operands[0], *from = &walk->full.operands[1];
    uint64_t end = instruction_end(&walk->instruction), offset = end - walk->function->address;
    struct instruction next;
    if (walk->full.info.mnemonic != ZYDIS_MNEMONIC_MOV || to->type != ZYDIS_OPERAND_TYPE_REGISTER ||
        from->type != ZYDIS_OPERAND_TYPE_REGISTER || !is_inside(walk, end) ||
        !instruction_decode(walk->bytes + offset, walk->function->size - offset, end, &next) ||
        next.mnemonic != ZYDIS_MNEMONIC_MOV)
        return false;
    struct full_instruction full;
    instruction_expand(&next, &full);
    struct register_use use = use_of(&full);
    return full.operands[0].size >= to->size &&
           use.overwritten & ~use.read & register_dwarf_bit(to->reg.value);
}

struct register_use convention_find_use(struct image *image, const struct function *function,
                                        uint64_t address, uint64_t registers)
{
    struct register_use total = {0};
    struct register_walk walk;
    walk_init(&walk, image, function, (struct register_path){address, registers});
    while (walk_next(&walk, walk.at.state)) {
        struct register_use use = use_of(&walk.full);
        const struct instruction *instruction = &walk.instruction;
        bool leaves = instruction_is_call(instruction) || instruction->flow == FLOW_SYSCALL ||
                      instruction->flow == FLOW_INDIRECT_JUMP ||
                      (instruction->flow == FLOW_JUMP && !is_inside(&walk, instruction->target));
        if (leaves) {
            total.passed_on |= walk.at.state;
            use.overwritten = ~(uint64_t)DWARF_CALLEE_SAVED;
        }
        if (use.read & walk.at.state && is_dead_copy(&walk))
            use.read = use.read_whole = 0;
        if (instruction->flow == FLOW_RETURN)
            total.returned |= walk.at.state;
        total.read |= use.read & walk.at.state;
        total.read_whole |= use.read_whole & walk.at.state;
        total.overwritten |= use.overwritten & walk.at.state;
        walk.at.state &= ~use.overwritten;
    }
    walk_fini(&walk);
    return total;
}

// The registers and stack slots that may hold a value. Slots that are named by their distance from
// RBP are told apart by a hash; RSP moves, so all others count as one.
enum { FIRST_SLOT = 40, SLOTS = 22, ANY_SLOT = FIRST_SLOT + SLOTS };

static uint64_t holder_bits(const ZydisDecodedOperand *operand, bool is_load)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return register_dwarf_bit(operand->reg.value);
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
        !(register_dwarf_bit(operand->mem.base) & stack_registers))
        return 0;
    if (operand->mem.base == ZYDIS_REGISTER_RSP)
        return BIT(ANY_SLOT);
    uint64_t slot = BIT(FIRST_SLOT + (uint64_t)operand->mem.disp.value / 8 % SLOTS);
    return is_load ? slot | BIT(ANY_SLOT) : slot;
}

static uint64_t follow_copies(const struct full_instruction *full, struct register_use use,
                              uint64_t holders)
{
    const ZydisDecodedOperand *to = &full->operands[0], *from = &full->operands[1];
    uint64_t kept = holders & ~use.overwritten;
    if (!full->info.operand_count || to->size < 64)
        return kept;
    switch (full->info.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        return holders & holder_bits(to, true) ? kept | BIT(ANY_SLOT) : kept;
    case ZYDIS_MNEMONIC_POP:
        return holders & BIT(ANY_SLOT) ? kept | holder_bits(to, false) : kept;
    case ZYDIS_MNEMONIC_LEA:
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        // An address that was moved may be moved back.
        return holders & use.read & ~BIT(DWARF_RSP) ? kept | holder_bits(to, false) : kept;
    case ZYDIS_MNEMONIC_XCHG:
        return holders & (holder_bits(to, true) | holder_bits(from, true))
                   ? holders | holder_bits(to, false) | holder_bits(from, false)
                   : kept;
    default:
        if (full->info.meta.category == ZYDIS_CATEGORY_CMOV)
            kept = holders;
        else if (full->info.meta.category != ZYDIS_CATEGORY_DATAXFER)
            return kept;
        return holders & holder_bits(from, true) ? kept | holder_bits(to, false) : kept;
    }
}

// A buffer for a result holds nothing yet. So it is none if the function, before it stores
// anything, loads a pointer from it and follows that.
static bool follows_pointer_in_first(struct image *image, const struct function *function)
{
    enum { MAX_INSTRUCTIONS = 32 };
    uint64_t copies = BIT(DWARF_RDI), loaded = 0;
    bool is_followed = false, goes_on = true;
    struct register_walk walk;
    walk_init(&walk, image, function, (struct register_path){function->address, copies});
    while (goes_on && !is_followed && walk.steps < MAX_INSTRUCTIONS && walk_next(&walk, true)) {
        const struct full_instruction *full = &walk.full;
        goes_on = walk.instruction.flow == FLOW_ON || walk.instruction.flow == FLOW_BRANCH;
        for (unsigned i = 0; i < full->info.operand_count; i++) {
            const ZydisDecodedOperand *operand = &full->operands[i];
            if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
                operand->mem.type != ZYDIS_MEMOP_TYPE_MEM)
                continue;
            uint64_t base = register_dwarf_bit(operand->mem.base);
            is_followed |= (base & loaded) != 0;
            goes_on &=
                !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) || base == BIT(DWARF_RSP);
        }
        const ZydisDecodedOperand *to = &full->operands[0], *from = &full->operands[1];
        bool is_move = full->info.mnemonic == ZYDIS_MNEMONIC_MOV && to->size == 64 &&
                       to->type == ZYDIS_OPERAND_TYPE_REGISTER;
        bool is_copy = is_move && from->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                       register_dwarf_bit(from->reg.value) & copies;
        bool is_load = is_move && from->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                       register_dwarf_bit(from->mem.base) & copies;
        uint64_t overwritten = use_of(full).overwritten;
        copies = is_copy ? copies | overwritten : copies & ~overwritten;
        loaded = is_load ? loaded | overwritten : loaded & ~overwritten;
    }
    walk_fini(&walk);
    return is_followed;
}

enum buffer_evidence convention_find_buffer(struct image *image, const struct function *function)
{
    if (follows_pointer_in_first(image, function))
        return BUFFER_ABSENT;
    // memcpy() returns its first argument, and compilers know that.
    const uint64_t from_call = BIT(FIRST_SLOT - 1);
    bool has_return = false, has_exit_without = false, has_exit_with = false, is_returned = false;
    struct register_walk walk;
    walk_init(&walk, image, function, (struct register_path){function->address, BIT(DWARF_RDI)});
    while (!is_returned && walk_next(&walk, true)) {
        const struct instruction *instruction = &walk.instruction;
        uint64_t holders = walk.at.state;
        if (instruction_is_call(instruction)) {
            // gcc keeps values in any register that it knows the callee to leave alone.
            const struct region *callee = instruction_is_direct(instruction)
                                              ? image_region_at(image, instruction->target)
                                              : NULL;
            uint64_t kept =
                callee && strncmp(callee->name, ".plt", strlen(".plt")) != 0 ? holders : 0;
            walk.at.state &= (uint64_t)DWARF_CALLEE_SAVED | ~(BIT(FIRST_SLOT) - 1) |
                             (holders & BIT(DWARF_RDI) ? kept & ~BIT(DWARF_RAX) : kept);
            walk.at.state |= holders & BIT(DWARF_RDI) ? from_call : 0;
        } else if (instruction->flow == FLOW_RETURN) {
            has_return |= !(holders & from_call);
            has_exit_with |= (holders & from_call) != 0;
            is_returned = holders & BIT(DWARF_RAX);
        } else if (instruction->flow == FLOW_INDIRECT_JUMP ||
                   (instruction->flow == FLOW_JUMP && !is_inside(&walk, instruction->target))) {
            has_exit_with |= holders != 0;
            has_exit_without |= holders == 0;
        } else {
            struct register_use use = use_of(&walk.full);
            walk.at.state = follow_copies(&walk.full, use, holders);
            if (use.overwritten & BIT(DWARF_RAX))
                walk.at.state &= ~from_call;
        }
    }
    bool is_whole = walk.steps <= MAX_STEPS;
    walk_fini(&walk);
    if (is_returned)
        return BUFFER_RETURNED;
    return is_whole && (has_return || (has_exit_without && !has_exit_with)) ? BUFFER_ABSENT
                                                                            : BUFFER_UNKNOWN;
}

static uint64_t find_changed(struct image *image, const struct function *function,
                             uint64_t registers, unsigned *visits_left)
{
    uint64_t changed = 0;
    struct register_walk walk;
    walk_init(&walk, image, function, (struct register_path){function->address, registers});
    while (registers & ~changed && walk_next(&walk, true)) {
        const struct instruction *at = &walk.instruction;
        changed |= use_of(&walk.full).overwritten;
        if (!instruction_is_call(at) && at->flow != FLOW_INDIRECT_JUMP &&
            (!instruction_is_direct(at) || is_inside(&walk, at->target)))
            continue;
        const char *name;
        const struct function *callee = slots_find_callee(code_of(image), at, &name);
        if (!callee) {
            changed = registers;
        } else if (*visits_left) {
            --*visits_left;
            changed |= find_changed(image, callee, registers & ~changed, visits_left);
        }
    }
    walk_fini(&walk);
    return changed & registers;
}

uint64_t convention_find_changed(struct image *image, const struct function *function,
                                 uint64_t registers)
{
    enum { MAX_VISITS = 16 };
    return find_changed(image, function, registers, &(unsigned){MAX_VISITS});
}

// Whether the instruction may be there for another reason than the value that it leaves: to move
// the stack, for a volatile load, or for one of two results.
static bool has_other_purpose(const struct full_instruction *full, uint64_t written)
{
    const ZydisDecodedOperand *source = &full->operands[1];
    return written & (written - 1) || !full->info.operand_count_visible ||
           (full->info.operand_count_visible > 1 && source->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            (full->info.meta.category == ZYDIS_CATEGORY_DATAXFER &&
             register_dwarf_number(full->operands[0].reg.value) < DWARF_XMM0)) ||
           full->operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER;
}

static uint64_t find_set(struct image *image, const struct function *function, bool is_strict)
{
    const uint64_t alive = BIT(FIRST_SLOT),
                   zeroed_on_request = BIT(DWARF_RDI) | BIT(DWARF_RSI) | BIT(DWARF_RCX);
    uint64_t set = 0;
    struct register_walk walk;
    walk_init(&walk, image, function, (struct register_path){function->address, alive});
    while (walk_next(&walk, true)) {
        struct register_use use = use_of(&walk.full);
        enum flow flow = walk.instruction.flow;
        // -fzero-call-used-regs sets registers that no function returns.
        if (flow == FLOW_RETURN && !(walk.at.state & zeroed_on_request))
            set |= walk.at.state & ~alive;
        walk.at.state &=
            flow == FLOW_ON || flow == FLOW_JUMP ? ~(use.read | use.overwritten) : alive;
        if (flow == FLOW_ON && use.overwritten &&
            !(is_strict && has_other_purpose(&walk.full, use.overwritten)))
            walk.at.state |= use.overwritten;
    }
    walk_fini(&walk);
    return set;
}

uint64_t convention_find_set(struct image *image, const struct function *function)
{
    return find_set(image, function, true);
}

uint64_t convention_find_left(struct image *image, const struct function *function)
{
    return find_set(image, function, false);
}

uint32_t analysis_getter_offset(struct image *image, uint64_t address)
{
    struct code *code = code_of(image);
    struct instruction load, last;
    if (code_decode(code, address, &load) && load.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
        address += load.size;
    if (!code_decode(code, address, &load) || load.mnemonic != ZYDIS_MNEMONIC_MOV ||
        !code_decode(code, instruction_end(&load), &last) || last.flow != FLOW_RETURN)
        return 0;
    struct full_instruction full;
    instruction_expand(&load, &full);
    const ZydisDecodedOperand *source = &full.operands[1];
    bool is_member = source->type == ZYDIS_OPERAND_TYPE_MEMORY && !source->mem.index &&
                     source->mem.base == ZYDIS_REGISTER_RDI && source->mem.disp.value > 0;
    return is_member ? (uint32_t)source->mem.disp.value : 0;
}
