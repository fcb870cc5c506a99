#include "arch/x86_64/access_state.h"

enum { WORD = 8, VECTOR_BYTES = 16 };

struct stepping {
    struct access_state *state;
    struct access_log *log;
    const struct instruction *instruction;
    struct full_instruction full;
};

static struct content *held_in(struct access_state *state, ZydisRegister name)
{
    int number = register_dwarf_number(name);
    return number >= 0 && number < TRACKED_REGISTERS ? &state->registers[number] : NULL;
}

static struct rooted as_pointer(const struct content *held)
{
    return held && !held->is_constant ? held->rooted : (struct rooted){0};
}

struct rooted access_state_pointer(const struct access_state *state, unsigned number)
{
    return as_pointer(&state->registers[number]);
}

void access_state_log(struct access_state *state, struct access_log *log, struct access access)
{
    if (!access.place.root)
        return;
    if (access.place.is_indexed && access.kind != ACCESS_PASS)
        access.kind = ACCESS_RUN;
    access.previous = state->last;
    access.address = state->address;
    state->last = (int32_t)log->count;
    vec_push(log, access);
}

// Offsets stay small enough for any sum of them, whatever the code does.
static struct rooted moved(struct rooted rooted, int64_t distance)
{
    if (!rooted.root || distance < INT32_MIN || distance > INT32_MAX)
        return (struct rooted){0};
    rooted.offset += distance;
    return rooted;
}

static struct rooted place_of(struct stepping *step, const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    if (memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS)
        return (struct rooted){0};
    struct rooted place = as_pointer(held_in(step->state, memory->base));
    if (!place.root && memory->scale == 1)
        place = as_pointer(held_in(step->state, memory->index));
    place.is_indexed |= memory->index != ZYDIS_REGISTER_NONE;
    return moved(place, memory->disp.value);
}

static uint16_t find_zeros(const uint8_t *bytes, size_t size)
{
    uint16_t zeros = 0;
    for (size_t i = 0; bytes && i < size; i++)
        zeros |= (uint16_t)(!bytes[i] << i);
    return zeros;
}

static struct content constant(uint64_t number)
{
    return (struct content){.rooted.offset = (int64_t)number,
                            .zero_bytes = find_zeros((const uint8_t *)&number, WORD),
                            .is_constant = true};
}

static struct content load(struct stepping *step, struct rooted place, uint32_t size)
{
    if (place.is_indexed)
        return (struct content){0};
    struct content loaded = {.source = place, .kept_bits = place.root ? UINT64_MAX : 0};
    if (place.root == ROOT_FRAME && !place.id && place.offset >= WORD && size == WORD)
        loaded.rooted = (struct rooted){ROOT_STACK_WORD, .id = (uint32_t)place.offset};
    for (unsigned i = 0; size == WORD && i < step->state->spill_count; i++) {
        const struct spill *spill = &step->state->spills[i];
        if (rooted_alike(spill->slot, place) && spill->slot.offset == place.offset)
            loaded.rooted = spill->value;
    }
    return loaded;
}

static struct content value_of(struct stepping *step, const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return constant(operand->imm.value.u);
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        ZydisRegister name = operand->reg.value;
        const struct content *held = held_in(step->state, name);
        bool is_high_byte = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH;
        return held && !is_high_byte ? *held : (struct content){0};
    }
    uint32_t size = operand->size / 8U;
    if (operand->mem.base != ZYDIS_REGISTER_RIP)
        return load(step, place_of(step, operand), size);
    uint64_t address = step->instruction->target;
    const struct region *region = image_region_at(step->log->image, address);
    if (!region || region->is_writable || size > VECTOR_BYTES)
        return (struct content){0};
    return (struct content){.zero_bytes =
                                find_zeros(image_bytes(step->log->image, address, size), size)};
}

static void store(struct stepping *step, struct rooted place, uint32_t size, struct content value)
{
    struct access_state *state = step->state;
    bool is_put_back = rooted_alike(value.source, place) && value.source.offset == place.offset;
    struct rooted stored = as_pointer(&value);
    access_state_log(state, step->log,
                     (struct access){ACCESS_WRITE, .place = place, .size = size,
                                     .zero_bytes = value.zero_bytes,
                                     .kept_bits = is_put_back ? value.kept_bits : 0,
                                     .value = stored, .source = value.source});
    if (place.root != ROOT_FRAME || place.is_indexed)
        return;
    unsigned count = 0;
    for (const struct spill *spill = state->spills; spill < state->spills + state->spill_count;
         spill++)
        if (!rooted_alike(spill->slot, place) || spill->slot.offset + WORD <= place.offset ||
            spill->slot.offset >= place.offset + size)
            state->spills[count++] = *spill;
    state->spill_count = count;
    if (stored.root && size == WORD)
        state->spills[count < TRACKED_SPILLS ? state->spill_count++ : count - 1] =
            (struct spill){place, stored, true};
}

// Whether the destination gets the low bytes of the source as they are.
static bool is_move(const struct full_instruction *full)
{
    switch (full->info.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVD:
    case ZYDIS_MNEMONIC_MOVQ:
    case ZYDIS_MNEMONIC_MOVSS:
    case ZYDIS_MNEMONIC_MOVSD:
    case ZYDIS_MNEMONIC_MOVLPS:
    case ZYDIS_MNEMONIC_MOVLPD:
    case ZYDIS_MNEMONIC_MOVAPS:
    case ZYDIS_MNEMONIC_MOVAPD:
    case ZYDIS_MNEMONIC_MOVUPS:
    case ZYDIS_MNEMONIC_MOVUPD:
    case ZYDIS_MNEMONIC_MOVDQA:
    case ZYDIS_MNEMONIC_MOVDQU:
    case ZYDIS_MNEMONIC_VMOVD:
    case ZYDIS_MNEMONIC_VMOVQ:
    case ZYDIS_MNEMONIC_VMOVSS:
    case ZYDIS_MNEMONIC_VMOVSD:
    case ZYDIS_MNEMONIC_VMOVAPS:
    case ZYDIS_MNEMONIC_VMOVUPS:
    case ZYDIS_MNEMONIC_VMOVDQA:
    case ZYDIS_MNEMONIC_VMOVDQU:
        return full->info.operand_count_visible == 2;
    default:
        return false;
    }
}

// A bit-field is set by clearing its bits, or setting them, in what was loaded.
static struct content masked(struct stepping *step, struct content a, struct content b)
{
    if (step->full.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER && b.kept_bits &&
        (!a.kept_bits || (a.kept_bits == UINT64_MAX && b.kept_bits != UINT64_MAX))) {
        struct content other = a;
        a = b;
        b = other;
    }
    uint64_t mask = (uint64_t)b.rooted.offset;
    if (b.is_constant)
        a.kept_bits &= step->full.info.mnemonic == ZYDIS_MNEMONIC_AND ? mask : ~mask;
    return a.kept_bits ? (struct content){.source = a.source, .kept_bits = a.kept_bits}
                       : (struct content){0};
}

static struct content added(struct stepping *step, struct content a, struct content b)
{
    bool is_sum = step->full.info.mnemonic == ZYDIS_MNEMONIC_ADD;
    struct rooted sum = as_pointer(&a);
    if (step->full.operands[0].size != 64)
        return (struct content){0};
    if (b.is_constant && b.rooted.offset != INT64_MIN) {
        if (!operand_is_register(&step->full.operands[0], ZYDIS_REGISTER_RSP))
            access_state_log(step->state, step->log, (struct access){ACCESS_ADVANCE, .place = sum});
        return (struct content){.rooted = moved(sum, is_sum ? b.rooted.offset : -b.rooted.offset)};
    }
    sum = sum.root ? sum : as_pointer(&b);
    sum.is_indexed = true;
    return (struct content){.rooted = is_sum ? sum : (struct rooted){0}};
}

// What the first operand holds afterwards.
static struct content compute(struct stepping *step)
{
    const ZydisDecodedOperand *to = &step->full.operands[0], *from = &step->full.operands[1];
    if (is_move(&step->full))
        return value_of(step, from);
    switch (step->full.info.mnemonic) {
    case ZYDIS_MNEMONIC_LEA:
        return (struct content){.rooted =
                                    to->size == 64 ? place_of(step, from) : (struct rooted){0}};
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        return added(step, value_of(step, to), value_of(step, from));
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_OR:
        return masked(step, value_of(step, to), value_of(step, from));
    default:
        return (struct content){.zero_bytes = instruction_clears(&step->full) ? UINT16_MAX : 0,
                                .is_constant = instruction_clears(&step->full)};
    }
}

// MOVS, STOS and their kin.
static void step_string(struct stepping *step)
{
    struct content *registers = step->state->registers, count = constant(1);
    if (step->full.info.attributes &
        (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)) {
        count = registers[DWARF_RCX];
        registers[DWARF_RCX] = (struct content){0};
    }
    bool is_counted = count.is_constant && (uint64_t)count.rooted.offset <= UINT16_MAX;
    bool is_clearing = step->full.operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                       registers[DWARF_RAX].is_constant && !registers[DWARF_RAX].rooted.offset;
    struct content value = {.zero_bytes = is_clearing ? UINT16_MAX : 0};
    for (unsigned i = 2; i-- > 0;) {
        const ZydisDecodedOperand *operand = &step->full.operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        struct rooted place = place_of(step, operand);
        uint32_t size = is_counted ? (uint32_t)count.rooted.offset * (operand->size / 8U) : 0;
        place.is_indexed |= !is_counted;
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            store(step, place, size, value);
        else
            access_state_log(step->state, step->log,
                             (struct access){ACCESS_READ, .place = place, .size = size});
        value.source = place;
        struct content *pointer = held_in(step->state, operand->mem.base);
        if (pointer)
            *pointer = (struct content){.rooted = moved(place, size)};
    }
}

// PUSH, POP and LEAVE. Returns what is popped.
static struct content step_stack(struct stepping *step)
{
    struct content *registers = step->state->registers, popped = {0};
    struct rooted *top = &registers[DWARF_RSP].rooted;
    if (step->full.info.mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        *top = moved(as_pointer(&registers[DWARF_RBP]), WORD);
        registers[DWARF_RBP] = popped;
    } else if (step->full.info.mnemonic == ZYDIS_MNEMONIC_POP) {
        popped = load(step, *top, WORD);
        *top = moved(*top, WORD);
    } else {
        struct content pushed = value_of(step, &step->full.operands[0]);
        *top = moved(*top, -WORD);
        size_t index = step->log->count;
        store(step, *top, WORD, pushed);
        // It passes an argument, saves a register or only makes room, but fills no variable.
        if (index < step->log->count)
            step->log->items[index].kept_bits = UINT64_MAX;
    }
    return popped;
}

static void note_reads(struct stepping *step)
{
    for (unsigned i = 0; i < step->full.info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &step->full.operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
            step->state->unused &= ~register_dwarf_bit(operand->reg.value);
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        step->state->unused &=
            ~(register_dwarf_bit(operand->mem.base) | register_dwarf_bit(operand->mem.index));
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ &&
            operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN)
            access_state_log(step->state, step->log,
                             (struct access){ACCESS_READ, .place = place_of(step, operand),
                                             .size = operand->size / 8U});
    }
}

// An empty `asm` often takes an address, and leaves no other trace.
static bool takes_address(const struct stepping *step, struct content value)
{
    return (step->full.info.mnemonic == ZYDIS_MNEMONIC_LEA && step->full.operands[0].size == 64 &&
            (value.rooted.root == ROOT_FRAME || step->instruction->field_size)) ||
           (value.is_constant && image_facts(step->log->image)->header->e_type == ET_EXEC &&
            image_region_at(step->log->image, (uint64_t)value.rooted.offset));
}

void access_state_step(struct access_state *state, struct access_log *log,
                       const struct instruction *instruction)
{
    struct stepping step;
    step.state = state;
    step.log = log;
    step.instruction = instruction;
    instruction_expand(instruction, &step.full);
    const ZydisDecodedInstruction *info = &step.full.info;
    note_reads(&step);
    if (info->meta.category == ZYDIS_CATEGORY_STRINGOP) {
        step_string(&step);
        return;
    }
    bool uses_stack = info->mnemonic == ZYDIS_MNEMONIC_PUSH ||
                      info->mnemonic == ZYDIS_MNEMONIC_POP ||
                      info->mnemonic == ZYDIS_MNEMONIC_LEAVE;
    struct content result = uses_stack ? step_stack(&step) : compute(&step);
    for (unsigned i = 0; i < (uses_stack ? info->operand_count_visible : info->operand_count);
         i++) {
        const ZydisDecodedOperand *operand = &step.full.operands[i];
        struct content value = i ? (struct content){0} : result, *held;
        if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            store(&step, place_of(&step, operand), operand->size / 8U, value);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                   (held = held_in(state, operand->reg.value))) {
            if (value.is_constant && operand->size == 32)
                value = constant((uint32_t)value.rooted.offset);
            *held = value;
            uint64_t bit = register_dwarf_bit(operand->reg.value);
            state->unused |= bit;
            bool is_result = !i && !uses_stack && !takes_address(&step, value);
            state->just_set = !is_result ? state->just_set & ~bit : state->just_set | bit;
        }
    }
    struct rooted top = access_state_pointer(state, DWARF_RSP);
    if (top.root != ROOT_FRAME || top.is_indexed)
        state->registers[DWARF_RSP] =
            (struct content){.rooted = {ROOT_FRAME, .id = ++log->last_root_id}};
}
