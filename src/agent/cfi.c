#include "agent/cfi.h"

// DWARF's numbers. A shim is built where no header may have them.
enum {
    CFA_NOP,
    CFA_SET_LOC,
    CFA_ADVANCE_1,
    CFA_ADVANCE_2,
    CFA_ADVANCE_4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEFINE,
    CFA_DEFINE_REGISTER,
    CFA_DEFINE_OFFSET,
    CFA_DEFINE_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SIGNED,
    CFA_DEFINE_SIGNED,
    CFA_DEFINE_OFFSET_SIGNED,
    CFA_VALUE_OFFSET,
    CFA_VALUE_OFFSET_SIGNED,
    CFA_VALUE_EXPRESSION,
    CFA_ARGUMENTS_SIZE = 0x2e,
    CFA_ADVANCE = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};
enum { POINTER_SIGNED = 8, POINTER_RELATIVE = 0x10, POINTER_BASE_MASK = 0x70 };
enum { REMEMBERED_STATES = 2 };

uint64_t cfi_fixed(struct cfi_reader *reader, unsigned size, bool is_signed)
{
    if (reader->end - reader->at < (long)size) {
        reader->is_overrun = true;
        return 0;
    }
    uint64_t value = is_signed && reader->at[size - 1] >> 7 ? UINT64_MAX : 0;
    for (unsigned i = size; i--;)
        value = value << 8 | reader->at[i];
    reader->at += size;
    return value;
}

uint64_t cfi_variable(struct cfi_reader *reader, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64;) {
        uint64_t byte = cfi_fixed(reader, 1, false);
        value |= (byte & 0x7f) << shift;
        shift += 7;
        if (byte < 0x80)
            return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
    }
    return value;
}

static void skip(struct cfi_reader *reader, uint64_t size)
{
    reader->is_overrun |= size > (uint64_t)(reader->end - reader->at);
    reader->at = reader->is_overrun ? reader->end : reader->at + size;
}

static uint64_t read_pointer(struct cfi_reader *reader, unsigned encoding)
{
    uint64_t base = (encoding & POINTER_BASE_MASK) == POINTER_RELATIVE ? (uint64_t)reader->at : 0;
    unsigned format = encoding & 7;
    if (format == 1)
        return base + cfi_variable(reader, encoding & POINTER_SIGNED);
    return base + cfi_fixed(reader,
                            format == 2   ? 2
                            : format == 3 ? 4
                                          : 8,
                            encoding & POINTER_SIGNED);
}

// An entry's body, after its length.
static struct cfi_reader open_entry(const struct unwind_object *object, uint64_t address)
{
    struct cfi_reader reader = {(const uint8_t *)address, (const uint8_t *)object->entries.end,
                                false};
    if (address < object->entries.start || address > object->entries.end)
        return (struct cfi_reader){.is_overrun = true};
    uint64_t length = cfi_fixed(&reader, 4, false);
    const uint8_t *body = reader.at;
    skip(&reader, length);
    return (struct cfi_reader){body, reader.at, reader.is_overrun || !length};
}

// A function's entry, with what it takes from its common one.
struct entry {
    struct cfi_reader initial, instructions;
    struct range code;
    uint32_t code_alignment;
    int32_t data_alignment;
    uint8_t encoding;
    bool has_data, is_signal_frame;
};

static bool read_common(const struct unwind_object *object, uint64_t address, struct entry *entry)
{
    struct cfi_reader reader = open_entry(object, address);
    skip(&reader, 5); // the id and the version
    const uint8_t *letters = reader.at;
    while (cfi_fixed(&reader, 1, false))
        continue;
    entry->code_alignment = (uint32_t)cfi_variable(&reader, false);
    entry->data_alignment = (int32_t)cfi_variable(&reader, true);
    cfi_variable(&reader, false);
    entry->has_data = !reader.is_overrun && *letters == 'z';
    entry->encoding = 0;
    entry->is_signal_frame = false;
    uint64_t data_size = entry->has_data ? cfi_variable(&reader, false) : 0;
    for (struct cfi_reader data = reader; entry->has_data && *++letters;) {
        unsigned encoding = *letters == 'S' ? 0 : (unsigned)cfi_fixed(&data, 1, false);
        entry->is_signal_frame |= *letters == 'S';
        if (*letters == 'R')
            entry->encoding = (uint8_t)encoding;
        if (*letters == 'P')
            read_pointer(&data, encoding);
    }
    skip(&reader, data_size);
    entry->initial = reader;
    return !reader.is_overrun;
}

static bool read_entry(const struct unwind_object *object, struct cfi_reader reader, uint64_t pc,
                       struct entry *entry)
{
    uint64_t here = (uint64_t)reader.at;
    uint64_t distance = cfi_fixed(&reader, 4, false);
    if (!distance || !read_common(object, here - distance, entry))
        return false;
    entry->code.start = read_pointer(&reader, entry->encoding);
    entry->code.end = entry->code.start + read_pointer(&reader, entry->encoding & 0xfU);
    skip(&reader, entry->has_data ? cfi_variable(&reader, false) : 0);
    entry->instructions = reader;
    return !reader.is_overrun && pc >= entry->code.start && pc < entry->code.end;
}

static bool find_entry(const struct unwind_object *object, uint64_t pc, struct entry *entry)
{
    const int32_t(*rows)[2] = (const void *)(object->table + UNWIND_TABLE_HEAD_BYTES);
    if (object->table) {
        uint32_t low = 0;
        for (uint32_t high = object->row_count; low < high;) {
            uint32_t middle = low + (high - low) / 2;
            if (object->table + (uint64_t)rows[middle][0] <= pc)
                low = middle + 1;
            else
                high = middle;
        }
        return low &&
               read_entry(object, open_entry(object, object->table + (uint64_t)rows[low - 1][1]),
                          pc, entry);
    }
    // A static program has no table.
    for (struct cfi_reader reader = open_entry(object, object->entries.start); !reader.is_overrun;
         reader = open_entry(object, (uint64_t)reader.end))
        if (read_entry(object, reader, pc, entry))
            return true;
    return false;
}

struct cfi_machine {
    const struct unwind_object *object;
    const struct entry *entry;
    struct cfi_reader reader;
    uint64_t location;
    struct cfi_rules *rules;
    struct cfi_rules initial, remembered[REMEMBERED_STATES];
    unsigned remembered_count;
};

static void set_rule(struct cfi_machine *machine, uint64_t number, enum rule_kind kind,
                     uint64_t operand)
{
    if (number < CPU_UNWOUND_REGISTERS) {
        machine->rules->kinds[number] = (uint8_t)kind;
        machine->rules->operands[number] = (int32_t)operand;
    }
}

static uint64_t read_factored(struct cfi_machine *machine, bool is_signed)
{
    return cfi_variable(&machine->reader, is_signed) * (uint64_t)machine->entry->data_alignment;
}

static uint64_t pass_expression(struct cfi_machine *machine)
{
    uint64_t offset = (uint64_t)machine->reader.at - machine->object->entries.start;
    skip(&machine->reader, cfi_variable(&machine->reader, false));
    return offset;
}

static bool change_register_rule(struct cfi_machine *machine, unsigned op, uint64_t number)
{
    switch (op) {
    case CFA_OFFSET:
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SIGNED:
        set_rule(machine, number, RULE_AT_OFFSET,
                 read_factored(machine, op == CFA_OFFSET_EXTENDED_SIGNED));
        return true;
    case CFA_VALUE_OFFSET:
    case CFA_VALUE_OFFSET_SIGNED:
        set_rule(machine, number, RULE_IS_OFFSET,
                 read_factored(machine, op == CFA_VALUE_OFFSET_SIGNED));
        return true;
    case CFA_RESTORE:
    case CFA_RESTORE_EXTENDED:
        if (number < CPU_UNWOUND_REGISTERS)
            set_rule(machine, number, machine->initial.kinds[number],
                     (uint64_t)machine->initial.operands[number]);
        return true;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        set_rule(machine, number, op == CFA_UNDEFINED ? RULE_UNDEFINED : RULE_SAME, 0);
        return true;
    case CFA_REGISTER:
        set_rule(machine, number, RULE_IN_REGISTER, cfi_variable(&machine->reader, false));
        return true;
    case CFA_EXPRESSION:
    case CFA_VALUE_EXPRESSION:
        set_rule(machine, number, op == CFA_EXPRESSION ? RULE_AT_EXPRESSION : RULE_IS_EXPRESSION,
                 pass_expression(machine));
        return true;
    default:
        return op == CFA_ARGUMENTS_SIZE;
    }
}

static bool step(struct cfi_machine *machine)
{
    struct cfi_reader *reader = &machine->reader;
    struct cfi_rules *rules = machine->rules;
    unsigned op = (unsigned)cfi_fixed(reader, 1, false);
    if (op >= CFA_OFFSET)
        return change_register_rule(machine, op & CFA_RESTORE, op % CFA_ADVANCE);
    if (op >= CFA_ADVANCE || (op >= CFA_ADVANCE_1 && op <= CFA_ADVANCE_4)) {
        uint64_t units = op >= CFA_ADVANCE ? op - CFA_ADVANCE
                                           : cfi_fixed(reader, 1U << (op - CFA_ADVANCE_1), false);
        machine->location += units * machine->entry->code_alignment;
        return true;
    }
    if (op == CFA_DEFINE || op == CFA_DEFINE_SIGNED || op == CFA_DEFINE_REGISTER)
        rules->frame_register =
            (uint8_t)runtime_min(cfi_variable(reader, false), CPU_UNWOUND_REGISTERS);
    switch (op) {
    case CFA_NOP:
    case CFA_DEFINE_REGISTER:
        return true;
    case CFA_SET_LOC:
        machine->location = read_pointer(reader, machine->entry->encoding);
        return true;
    case CFA_REMEMBER_STATE:
        if (machine->remembered_count == REMEMBERED_STATES)
            return false;
        runtime_copy(&machine->remembered[machine->remembered_count++], rules, sizeof *rules);
        return true;
    case CFA_RESTORE_STATE:
        if (!machine->remembered_count)
            return false;
        runtime_copy(rules, &machine->remembered[--machine->remembered_count], sizeof *rules);
        return true;
    case CFA_DEFINE:
    case CFA_DEFINE_OFFSET:
        rules->frame_operand = (int32_t)cfi_variable(reader, false);
        return true;
    case CFA_DEFINE_SIGNED:
    case CFA_DEFINE_OFFSET_SIGNED:
        rules->frame_operand = (int32_t)read_factored(machine, true);
        return true;
    case CFA_DEFINE_EXPRESSION:
        rules->frame_register = CFI_BY_EXPRESSION;
        rules->frame_operand = (int32_t)pass_expression(machine);
        return true;
    default:
        return change_register_rule(machine, op, cfi_variable(reader, false));
    }
}

static bool run(struct cfi_machine *machine, struct cfi_reader instructions, uint64_t pc)
{
    machine->reader = instructions;
    while (machine->reader.at < machine->reader.end && machine->location <= pc)
        if (!step(machine) || machine->reader.is_overrun)
            return false;
    return true;
}

bool cfi_find_rules(const struct unwind_object *object, uint64_t pc, struct cfi_rules *rules)
{
    struct entry entry;
    if (!find_entry(object, pc, &entry))
        return false;
    *rules = (struct cfi_rules){.frame_register = CPU_UNWOUND_REGISTERS,
                                .is_signal_frame = entry.is_signal_frame};
    struct cfi_machine machine;
    machine.object = object;
    machine.entry = &entry;
    machine.location = entry.code.start;
    machine.rules = rules;
    machine.initial = *rules;
    machine.remembered_count = 0;
    if (!run(&machine, entry.initial, pc))
        return false;
    machine.initial = *rules;
    return run(&machine, entry.instructions, pc);
}
