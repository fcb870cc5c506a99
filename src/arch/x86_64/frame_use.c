// Decoding every operand of every function would take ten times as long as patching them. So where
// an unwind entry describes the frame, a scan of bytes picks the few instructions to look at; only
// code without one is followed instruction by instruction.
#include "arch/x86_64/frame_use.h"

#include "arch/x86_64/block.h"
#include "image/unwind.h"

#include <dwarf.h>
#include <string.h>

enum { SLOT_SIZE = 8, UNKNOWN_DEPTH = INT32_MIN };

// How far below the return address RSP and RBP point.
struct frame_path {
    uint64_t address;
    int64_t rsp_depth, rbp_depth;
    bool may_be_new_thread;
};

static bool is_in_return_slot(const struct frame_path *path, const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.type != ZYDIS_MEMOP_TYPE_MEM ||
        operand->mem.index || operand->visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT)
        return false;
    int64_t depth = operand->mem.base == ZYDIS_REGISTER_RSP   ? path->rsp_depth
                    : operand->mem.base == ZYDIS_REGISTER_RBP ? path->rbp_depth
                                                              : UNKNOWN_DEPTH;
    return depth != UNKNOWN_DEPTH && (uint64_t)(operand->mem.disp.value - depth) < SLOT_SIZE;
}

// Compilers use `lock or [rsp], 0` as a fence, and `or [rsp], 0` to touch a page.
static bool touches_return_slot(const struct frame_path *path, const struct full_instruction *full)
{
    ZydisMnemonic mnemonic = full->info.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_NOP || mnemonic == ZYDIS_MNEMONIC_OR ||
        full->info.attributes & ZYDIS_ATTRIB_HAS_LOCK)
        return false;
    for (size_t i = 0; i < full->info.operand_count_visible; i++)
        if (is_in_return_slot(path, &full->operands[i]))
            return true;
    return false;
}

// The depth of the value that a MOV or LEA gives to its register.
static int64_t depth_of_source(const struct frame_path *path, const struct full_instruction *full)
{
    const ZydisDecodedOperand *source = &full->operands[1];
    ZydisRegister base = ZYDIS_REGISTER_NONE;
    int64_t offset = 0;
    if (full->info.mnemonic == ZYDIS_MNEMONIC_MOV && source->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        base = source->reg.value;
    } else if (full->info.mnemonic == ZYDIS_MNEMONIC_LEA && !source->mem.index) {
        base = source->mem.base;
        offset = source->mem.disp.value;
    }
    int64_t depth = base == ZYDIS_REGISTER_RSP   ? path->rsp_depth
                    : base == ZYDIS_REGISTER_RBP ? path->rbp_depth
                                                 : UNKNOWN_DEPTH;
    return depth == UNKNOWN_DEPTH ? depth : depth - offset;
}

static int64_t deepen(int64_t depth, int64_t change)
{
    return depth == UNKNOWN_DEPTH ? depth : depth + change;
}

static int64_t next_rsp_depth(const struct frame_path *path, const struct full_instruction *full)
{
    const ZydisDecodedOperand *source = &full->operands[1];
    bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    switch (full->info.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_RET:
        return path->rsp_depth;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        return deepen(path->rsp_depth, SLOT_SIZE);
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        return deepen(path->rsp_depth, -SLOT_SIZE);
    case ZYDIS_MNEMONIC_LEAVE:
        return deepen(path->rbp_depth, -SLOT_SIZE);
    case ZYDIS_MNEMONIC_SUB:
        return is_constant ? deepen(path->rsp_depth, source->imm.value.s) : UNKNOWN_DEPTH;
    case ZYDIS_MNEMONIC_ADD:
        return is_constant ? deepen(path->rsp_depth, -source->imm.value.s) : UNKNOWN_DEPTH;
    default:
        return depth_of_source(path, full);
    }
}

static void follow_depths(struct frame_path *path, const struct instruction *instruction,
                          struct frame_use *use)
{
    struct full_instruction full;
    instruction_expand(instruction, &full);
    use->touches_return_address |= touches_return_slot(path, &full);
    struct frame_path before = *path;
    if (instruction_writes(&full, ZYDIS_REGISTER_RBP))
        path->rbp_depth = depth_of_source(&before, &full);
    if (instruction_writes(&full, ZYDIS_REGISTER_RSP)) {
        path->rsp_depth = next_rsp_depth(&before, &full);
        use->switches_stacks |=
            path->rsp_depth == UNKNOWN_DEPTH && full.info.mnemonic == ZYDIS_MNEMONIC_MOV;
    }
}

static void step(struct frame_path *path, const struct instruction *instruction,
                 struct frame_use *use)
{
    if (instruction_may_use_frame(instruction))
        follow_depths(path, instruction, use);
    // After clone(), the child pops from a stack of its own.
    path->may_be_new_thread |= instruction->flow == FLOW_SYSCALL;
    if (path->rsp_depth < 0 && path->may_be_new_thread)
        path->rsp_depth = UNKNOWN_DEPTH;
    use->touches_return_address |= path->rsp_depth < 0 && path->rsp_depth != UNKNOWN_DEPTH;
    path->address = instruction_end(instruction);
}

// Follows each path once. With `stops_at_frame`, only until the function has made itself a frame.
static void follow(struct code *code, const struct function *function, bool stops_at_frame,
                   struct frame_use *use)
{
    enum { MAX_STEPS = 2000, MAX_STEPS_TO_FRAME = 4 };
    scoped_vec vec(struct frame_path) paths = {0};
    scoped_map joined = {0};
    struct frame_path path = {function->address, 0, UNKNOWN_DEPTH, false};
    for (size_t steps = stops_at_frame ? MAX_STEPS_TO_FRAME : MAX_STEPS; steps--;) {
        struct instruction at;
        bool goes_on =
            function_holds(function, path.address) && code_decode(code, path.address, &at);
        if (goes_on) {
            if (stops_at_frame && (at.mnemonic == ZYDIS_MNEMONIC_PUSH || at.flow != FLOW_ON))
                return;
            step(&path, &at, use);
            bool branches = at.flow == FLOW_JUMP || at.flow == FLOW_BRANCH;
            if (branches && function_holds(function, at.target) && !map_get(&joined, at.target)) {
                map_put(&joined, at.target, use);
                vec_push(&paths, (struct frame_path){at.target, path.rsp_depth, path.rbp_depth,
                                                     path.may_be_new_thread});
            }
            goes_on = instruction_continues(&at) && !map_get(&joined, path.address);
            if (goes_on && !function_holds(function, path.address) && !instruction_is_call(&at))
                vec_push(&use->tail_callees, path.address);
        }
        if (!goes_on && !paths.count)
            return;
        if (!goes_on)
            path = paths.items[--paths.count];
    }
}

// MOV to a register, and the arithmetic and comparisons that read a whole register's worth.
static inline block block_reads(const uint8_t *opcodes)
{
    enum { ARITHMETIC_MASK = 0xc7, OPCODE_ADD_TO_REGISTER = 0x03, OPCODE_COMPARE = 0x39 };
    return block_equal(opcodes, OPCODE_LOAD) | block_equal(opcodes, OPCODE_COMPARE) |
           block_match(opcodes, ARITHMETIC_MASK, OPCODE_ADD_TO_REGISTER);
}

// Whether the bytes of such an instruction name the return address, by RSP or as `[rbp + 8]`.
static bool loads_return_address(struct code *code, const uint8_t *bytes, uint64_t address)
{

    uint8_t modrm = bytes[2] & (uint8_t)~MODRM_REG_MASK;
    unsigned base = DWARF_RSP;
    uint64_t offset = 0;
    if (modrm == (MODRM_DISP8 | MODRM_RBP) && bytes[3] == SLOT_SIZE) {
        base = DWARF_RBP;
        offset = SLOT_SIZE;
    } else if (bytes[3] != SIB_RSP) {
        return false;
    } else if (modrm == (MODRM_DISP8 | MODRM_SIB)) {
        offset = read_short_distance(bytes + 4);
    } else if (modrm == (MODRM_DISP32 | MODRM_SIB)) {
        offset = read_distance(bytes + 4);
    } else if (modrm != MODRM_SIB) {
        return false;
    }
    struct unwind_frame frame;
    struct instruction load;
    if (offset % SLOT_SIZE)
        return false;
    // A function that realigns its stack finds its frame by a formula, and keeps a copy above RBP.
    bool is_return_slot =
        unwind_frame_at(code->image, address, &frame)
            ? frame.base_register == base && (uint64_t)frame.base_offset == offset + SLOT_SIZE
            : base == DWARF_RBP;
    return is_return_slot && code_find_start(code, address, &load);
}

// The whole-register forms of the integer instructions that have a ModRM byte. Code that depends on
// R15 has at least one of these.
static bool is_common_opcode(uint8_t opcode)
{
    static const uint8_t others[] = {
        OPCODE_ESCAPE, 0x63,       0x69, 0x6b, 0x81, 0x83, 0x85, 0x87, 0x88,           0x89,
        OPCODE_LOAD,   OPCODE_LEA, 0xc1, 0xc6, 0xc7, 0xd1, 0xd3, 0xf7, OPCODE_INDIRECT};
    bool is_arithmetic = (opcode & 0xc5) == 0x01;
    return is_arithmetic || memchr(others, opcode, sizeof others);
}

enum { OPCODE_PUSH_R15 = 0x57, OPCODE_POP_R15 = 0x5f, OPCODE_SET_R15 = 0xbf };

// Whether bytes that start with a REX prefix could name R15.
static bool may_name_r15(const uint8_t *bytes)
{
    uint8_t rex = bytes[0], opcode = bytes[1];
    if (rex & REX_B &&
        (opcode == OPCODE_PUSH_R15 || opcode == OPCODE_POP_R15 || opcode == OPCODE_SET_R15))
        return true;
    const uint8_t *modrm = bytes + (opcode == OPCODE_ESCAPE ? 3 : 2);
    bool has_sib = (*modrm & MODRM_RM_MASK) == MODRM_SIB;
    bool is_named = (rex & REX_R && (*modrm & MODRM_REG_MASK) == MODRM_REG_MASK) ||
                    (rex & REX_B && (modrm[has_sib] & MODRM_RM_MASK) == MODRM_RM_MASK) ||
                    (rex & REX_X && has_sib && (modrm[1] & MODRM_REG_MASK) == MODRM_REG_MASK);
    bool is_backward_distance = opcode == UINT8_MAX && *modrm == UINT8_MAX;
    return is_named && !is_backward_distance && is_common_opcode(opcode);
}

struct byte_scan {
    struct code *code;
    const struct function *function;
    const struct unwind_entry *entry; // or NULL
    bool has_rules;
    bool stores_r15_first, reloads_r15;
    struct frame_use *use;
};

static bool names_r15(const struct full_instruction *full)
{
    for (const ZydisDecodedOperand *operand = full->operands;
         operand < full->operands + full->info.operand_count_visible; operand++)
        if (operand_is_register(operand, ZYDIS_REGISTER_R15) ||
            (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
             (register_widen(operand->mem.base) == ZYDIS_REGISTER_R15 ||
              register_widen(operand->mem.index) == ZYDIS_REGISTER_R15)))
            return true;
    return false;
}

static bool is_r15_move(const struct full_instruction *full, size_t r15_at)
{
    return full->info.mnemonic == ZYDIS_MNEMONIC_MOV && full->operands[r15_at].size == 64 &&
           operand_is_register(&full->operands[r15_at], ZYDIS_REGISTER_R15) &&
           full->operands[!r15_at].type == ZYDIS_OPERAND_TYPE_MEMORY;
}

// Putting R15 in memory may save it, or may store a result. It is a save if the unwind entry says
// so, or if it is a PUSH before any other use.
static void examine_r15(struct byte_scan *scan, uint64_t address)
{
    enum { DWARF_R15 = 15 };
    struct instruction instruction;
    if (!code_find(scan->code, address, &instruction) || address - instruction.address > 1)
        return;
    struct frame_use *use = scan->use;
    if (!use->borrows_r15 && instruction.size == 2 && instruction.bytes[0] == (REX | REX_B) &&
        instruction.bytes[1] == OPCODE_PUSH_R15) { // as most functions that use it begin
        use->saves_r15 = true;
        return;
    }
    struct full_instruction full;
    instruction_expand(&instruction, &full);
    if (!names_r15(&full))
        return;

    bool is_push = instruction.mnemonic == ZYDIS_MNEMONIC_PUSH &&
                   operand_is_register(&full.operands[0], ZYDIS_REGISTER_R15);
    bool is_store = is_r15_move(&full, 1);
    bool is_described =
        scan->has_rules && memchr(scan->entry->own_rules.bytes, DW_CFA_offset | DWARF_R15,
                                  scan->entry->own_rules.size);
    use->saves_r15 = (is_push && !use->borrows_r15) || ((is_push || is_store) && is_described);
    scan->stores_r15_first |= is_store && !use->borrows_r15;
    scan->reloads_r15 |= is_r15_move(&full, 0);
    use->borrows_r15 = !use->saves_r15;
}

static void note_transfer(struct code *code, const struct function *function, const uint8_t *bytes,
                          uint64_t address, struct frame_use *use)
{
    struct addresses *list = &use->tail_callees;
    uint64_t target = 0;
    if (bytes[0] == OPCODE_CALL && use->saves_r15) // then no callee matters
        return;
    if (bytes[0] == OPCODE_CALL || bytes[0] == OPCODE_JMP_NEAR) {
        list = bytes[0] == OPCODE_CALL ? &use->callees : list;
        target = address + NEAR_JUMP_SIZE + read_distance(bytes + 1);
    } else if (bytes[0] == OPCODE_ESCAPE && (bytes[1] & ~CONDITION_MASK) == OPCODE_JCC_NEAR) {
        target = address + NEAR_JUMP_SIZE + 1 + read_distance(bytes + 2);
    } else if (bytes[0] == OPCODE_INDIRECT && bytes[1] == (MODRM_REG_JMP | MODRM_RIP)) {
        vec_push(&use->tail_slots, address + NEAR_JUMP_SIZE + 1 + read_distance(bytes + 2));
    } else if (opcode_is_short_branch(bytes[0])) {
        target = address + SHORT_JUMP_SIZE + read_short_distance(bytes + 1);
    }
    if (target - code->low < code->size && !function_holds(function, target))
        vec_push(list, target);
}

// In either register field of a ModRM or SIB byte.
static inline block block_has_seven(const uint8_t *bytes)
{
    return block_match(bytes, MODRM_RM_MASK, MODRM_RM_MASK) |
           block_match(bytes, MODRM_REG_MASK, MODRM_REG_MASK);
}

// A coarse may_name_r15(): the register's low bits are all set, in the opcode, ModRM or SIB.
static inline block block_may_hold_seven(const uint8_t *bytes)
{
    return block_match(bytes + 1, MODRM_RM_MASK, MODRM_RM_MASK) | // also the escape byte
           block_has_seven(bytes + 2) |
           (block_match(bytes + 2, MODRM_RM_MASK, MODRM_SIB) & block_has_seven(bytes + 3));
}

static inline block pick_bytes(void *context, const uint8_t *bytes, size_t offset)
{
    const struct byte_scan *scan = context;
    block found =
        block_near_branches(bytes) |
        (block_equal(bytes, OPCODE_INDIRECT) & block_equal(bytes + 1, MODRM_REG_JMP | MODRM_RIP)) |
        (block_match(bytes, ~REX_R, REX | REX_W) & block_reads(bytes + 1) &
         (block_equal(bytes + 3, SIB_RSP) |
          (block_equal(bytes + 3, SLOT_SIZE) & block_match(bytes + 2, MODRM_RM_MASK, MODRM_RBP))));
    if (!scan->use->saves_r15)
        found |= block_match(bytes, ~CONDITION_MASK, REX) &
                 ~block_match(bytes, REX_R | REX_X | REX_B, 0) & block_may_hold_seven(bytes);
    // Only near its ends can a short branch leave the function.
    if (offset < -INT8_MIN || offset + BLOCK_SIZE + -INT8_MIN >= scan->function->size)
        found |= block_equal(bytes, OPCODE_JMP_SHORT) |
                 block_match(bytes, ~CONDITION_MASK, OPCODE_JCC_SHORT);
    return found;
}

static inline void visit_bytes(void *context, const uint8_t *bytes, size_t offset)
{
    struct byte_scan *scan = context;
    struct frame_use *use = scan->use;
    uint64_t address = scan->function->address + offset;
    if ((bytes[0] & ~CONDITION_MASK) != REX) {
        note_transfer(scan->code, scan->function, bytes, address, use);
        return;
    }
    if (scan->has_rules && (bytes[0] & ~REX_R) == (REX | REX_W) && block_reads(bytes + 1)[0])
        use->touches_return_address |= loads_return_address(scan->code, bytes, address);
    if (!use->saves_r15 && may_name_r15(bytes))
        examine_r15(scan, address);
}

static struct byte_scan scan_function(struct code *code, const struct function *function,
                                      struct frame_use *use)
{
    struct byte_scan scan = {.code = code,
                             .function = function,
                             .entry = unwind_entry_at(code->image, function->address),
                             .use = use};
    scan.has_rules = scan.entry && unwind_has_own_rules(scan.entry);
    enum { TYPICAL_CALLEES = 32 };
    vec_reserve(&use->callees, TYPICAL_CALLEES);
    size_t held = 0;
    const uint8_t *bytes = image_bytes_from(code->image, function->address, &held);
    block_scan(bytes, function->size < held ? function->size : held, held, &scan, pick_bytes,
               visit_bytes);
    return scan;
}

void frame_use_read(struct code *code, const struct function *function, struct frame_use *use)
{
    struct byte_scan scan = scan_function(code, function, use);
    follow(code, function, scan.has_rules && !use->borrows_r15, use);
    // A stack switcher keeps registers in a structure, which no unwind entry describes.
    use->saves_r15 |= scan.stores_r15_first && scan.reloads_r15 && use->switches_stacks;
    use->borrows_r15 &= !use->saves_r15;
}

bool frame_use_part_reads_return(struct code *code, const struct function *part)
{
    struct frame_use use = {.saves_r15 = true}; // that is up to the main part
    struct byte_scan scan = scan_function(code, part, &use);
    if (scan.entry && !scan.has_rules)
        follow(code, part, false, &use);
    frame_use_fini(&use);
    return use.touches_return_address;
}

void frame_use_fini(struct frame_use *use)
{
    vec_fini(&use->callees);
    vec_fini(&use->tail_callees);
    vec_fini(&use->tail_slots);
}

bool frame_use_confirms(struct code *code, const struct function *function, uint64_t target)
{
    struct instruction at = {0};
    uint64_t address = function->address;
    for (; function_holds(function, address) && code_decode(code, address, &at); address += at.size)
        if (at.field_size && at.target == target && at.flow != FLOW_ON)
            return true;
    return address == target && instruction_continues(&at) && !instruction_is_call(&at);
}
