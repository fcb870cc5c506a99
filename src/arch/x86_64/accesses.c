// Walks a function's paths and its calls. access_state.c has all other instructions.
#include "arch/accesses.h"

#include "arch/convention.h"
#include "arch/x86_64/access_state.h"
#include "arch/x86_64/slots.h"
#include "image/unwind.h"

#include <string.h>

enum { WORD = 8, MAX_INSTRUCTIONS = 20000 };

static const unsigned address_arguments[] = {DWARF_RDI, DWARF_RSI, DWARF_RDX,
                                             DWARF_RCX, DWARF_R8,  DWARF_R9};

// The functions of which compilers know that they touch no more than their arguments say. A letter
// of `arguments` is a block that it writes or reads by the length `n`, `s` for a string, or `-`.
static const struct builtin {
    const char *name, *arguments;
    bool allocates, returns_first;
} builtins[] = {
    {"malloc", "", .allocates = true},
    {"calloc", "", .allocates = true},
    {"aligned_alloc", "", .allocates = true},
    {"_Znwm", "", .allocates = true},
    {"_Znam", "", .allocates = true},
    {"free", .arguments = ""},
    {"_ZdlPv", .arguments = ""},
    {"_ZdlPvm", .arguments = ""},
    {"_ZdaPv", .arguments = ""},
    {"memcpy", "wrn", .returns_first = true},
    {"memmove", "wrn", .returns_first = true},
    {"memset", "w-n", .returns_first = true},
    {"strncpy", "wsn", .returns_first = true},
    {"strcpy", "ss", .returns_first = true},
    {"strcat", "ss", .returns_first = true},
    {"memcmp", .arguments = "rrn"},
    {"bcmp", .arguments = "rrn"},
    {"memchr", .arguments = "r-n"},
    {"stpcpy", .arguments = "ss"},
    {"strcmp", .arguments = "ss"},
    {"strncmp", .arguments = "ss"},
    {"strstr", .arguments = "ss"},
    {"strlen", .arguments = "s"},
    {"strchr", .arguments = "s"},
    {"strrchr", .arguments = "s"},
    {"strdup", .arguments = "s"},
    {"puts", .arguments = "s"},
    {"fputs", .arguments = "s"},
};

struct access_walk {
    struct code *code;
    const struct function *function;
    const uint8_t *bytes;
    struct map *callees; // an address -> the registers that its function keeps
    struct access_log log;
    vec(struct access_join) joins;
    struct visit {
        int32_t last; // the newest access when the instruction was reached
        bool is_done, is_awaited;
    } * visits; // for each byte
    vec(struct access_state) pending;
    unsigned steps;

    bool has_table;
    struct access_state at_table; // of its first indirect jump
    uint64_t swept;               // all instructions before this offset were reached
};

static struct visit *visit_at(const struct access_walk *walk, uint64_t address)
{
    return function_holds(walk->function, address)
               ? &walk->visits[address - walk->function->address]
               : NULL;
}

static bool decode(const struct access_walk *walk, uint64_t address,
                   struct instruction *instruction)
{
    uint64_t offset = address - walk->function->address;
    return instruction_decode(walk->bytes + offset, walk->function->size - offset, address,
                              instruction);
}

static const struct builtin *find_builtin(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(builtins); i++)
        if (name[0] == builtins[i].name[0] && strcmp(name, builtins[i].name) == 0)
            return &builtins[i];
    return NULL;
}

static void log_builtin(struct access_walk *walk, struct access_state *state,
                        const struct builtin *builtin)
{
    const struct content *length = &state->registers[DWARF_RDX];
    const struct content *filler = &state->registers[DWARF_RSI];
    bool is_counted = length->is_constant && (uint64_t)length->rooted.offset <= UINT32_MAX;
    bool clears = filler->is_constant && !filler->rooted.offset;
    for (size_t i = 0; builtin->arguments[i]; i++) {
        char use = builtin->arguments[i];
        if (use == '-' || use == 'n')
            continue;
        access_state_log(state, &walk->log,
                         (struct access){use == 's' || !is_counted ? ACCESS_RUN
                                         : use == 'w'              ? ACCESS_WRITE
                                                                   : ACCESS_READ,
                                         .place = access_state_pointer(state, address_arguments[i]),
                                         .size = (uint32_t)length->rooted.offset,
                                         .zero_bytes = clears ? UINT16_MAX : 0,
                                         .source = use == 'w'
                                                       ? access_state_pointer(state, DWARF_RSI)
                                                       : (struct rooted){0}});
    }
}

static void log_passes(struct access_walk *walk, struct access_state *state,
                       const struct function *callee, struct rooted top, uint8_t call_size)
{
    bool is_meant = false; // as is each argument before one that is
    for (size_t i = COUNT_OF(address_arguments); i-- > 0;) {
        unsigned number = address_arguments[i];
        is_meant |= state->unused >> number & 1;
        access_state_log(state, &walk->log,
                         (struct access){ACCESS_PASS, .place = access_state_pointer(state, number),
                                         .call_size = call_size, .is_meant = is_meant,
                                         .callee = callee, .value = {ROOT_REGISTER, .id = number}});
    }
    for (struct spill *spill = state->spills; spill < state->spills + state->spill_count; spill++) {
        int64_t above = spill->slot.offset - top.offset;
        if (spill->is_recent && rooted_alike(spill->slot, top) && above >= WORD)
            access_state_log(state, &walk->log,
                             (struct access){ACCESS_PASS, .place = spill->value, .callee = callee,
                                             .value = {ROOT_STACK_WORD, .id = (uint32_t)above}});
        spill->is_recent = false;
    }
}

static void log_system_call(struct access_walk *walk, struct access_state *state)
{
    for (size_t i = 0; i < COUNT_OF(address_arguments); i++) {
        unsigned number = address_arguments[i] == DWARF_RCX ? DWARF_R10 : address_arguments[i];
        access_state_log(state, &walk->log,
                         (struct access){ACCESS_PASS, .place = access_state_pointer(state, number),
                                         .is_meant = true, .value = {ROOT_REGISTER, .id = number}});
    }
}

// gcc keeps values in the registers that it knows a function of its own to leave alone.
static uint64_t find_kept(struct access_walk *walk, const struct function *callee)
{
    uintptr_t kept = (uintptr_t)map_get(walk->callees, callee->address);
    if (!kept) {
        uint64_t asked = convention_address_registers() | 1U << DWARF_R10 | 1U << DWARF_R11;
        kept =
            DWARF_CALLEE_SAVED | (asked & ~convention_find_changed(walk->log.image, callee, asked));
        map_put(walk->callees, callee->address, (void *)kept);
    }
    return kept;
}

static void clobber(struct access_state *state, uint64_t kept)
{
    for (unsigned number = 0; number < TRACKED_REGISTERS; number++)
        if (!(kept >> number & 1))
            state->registers[number] = (struct content){0};
    state->unused = 0;
}

static uint64_t find_zero_registers(const struct access_state *state)
{
    uint64_t registers = 0;
    for (size_t i = 0; i < COUNT_OF(address_arguments); i++) {
        const struct content *content = &state->registers[address_arguments[i]];
        registers |= (uint64_t)(content->is_constant && !content->rooted.offset)
                     << address_arguments[i];
    }
    return registers;
}

static void step_call(struct access_walk *walk, struct access_state *state,
                      const struct instruction *call)
{
    const char *name;
    const struct function *callee = slots_find_callee(walk->code, call, &name);
    const struct builtin *builtin = find_builtin(name);
    struct content first = state->registers[DWARF_RDI], second = state->registers[DWARF_RSI];
    struct rooted top = access_state_pointer(state, DWARF_RSP);
    top.offset -= instruction_is_call(call) ? WORD : 0;
    if (builtin)
        log_builtin(walk, state, builtin);
    else
        log_passes(walk, state, callee, top, call->size);
    if (!builtin)
        access_state_log(
            state, &walk->log,
            (struct access){ACCESS_CALL, .place = top, .zero_registers = find_zero_registers(state),
                            .set_registers = state->unused & state->just_set, .callee = callee});
    clobber(state, callee && !builtin && instruction_is_call(call) ? find_kept(walk, callee)
                                                                   : DWARF_CALLEE_SAVED);
    if (builtin && builtin->returns_first)
        state->registers[DWARF_RAX] = first;
    if (!builtin || !builtin->allocates)
        return;
    struct rooted block = {ROOT_HEAP, .id = ++walk->log.last_root_id};
    state->registers[DWARF_RAX].rooted = block;
    if (strcmp(name, "calloc") == 0 && first.is_constant && second.is_constant)
        access_state_log(state, &walk->log,
                         (struct access){ACCESS_WRITE, .place = block, .zero_bytes = UINT16_MAX,
                                         .size = (uint32_t)first.rooted.offset *
                                                 (uint32_t)second.rooted.offset});
}

// A pointer that advances in a loop runs through elements.
static void join(struct access_walk *walk, int32_t last, int32_t before_loop)
{
    if (last != before_loop)
        vec_push(&walk->joins, ((struct access_join){last, before_loop}));
    struct access *items = walk->log.items;
    int32_t at = last;
    while (at > before_loop)
        at = items[at].previous;
    for (int32_t i = last; at == before_loop && i > before_loop; i = items[i].previous)
        if (items[i].kind == ACCESS_ADVANCE)
            items[i].kind = ACCESS_RUN;
}

static void branch(struct access_walk *walk, const struct access_state *state,
                   const struct instruction *jump)
{
    struct visit *target = instruction_is_direct(jump) ? visit_at(walk, jump->target) : NULL;
    if (target && target->is_done) {
        join(walk, state->last, target->last);
    } else if (target) {
        target->is_awaited = true;
        vec_push(&walk->pending, *state);
        vec_last(&walk->pending)->address = jump->target;
        vec_last(&walk->pending)->just_set &= jump->flow == FLOW_JUMP ? UINT64_MAX : 0;
    } else {
        if (!instruction_is_direct(jump) && !jump->field_size && !walk->has_table) {
            walk->has_table = true;
            walk->at_table = *state;
        }
        struct access_state leaving = *state;
        struct rooted top = access_state_pointer(state, DWARF_RSP);
        if (!top.id && !top.offset)
            step_call(walk, &leaving, jump);
    }
}

static void follow(struct access_walk *walk, struct access_state *state)
{
    bool is_after_call = false;
    struct instruction at;
    for (struct visit *visit; (visit = visit_at(walk, state->address));
         state->address = instruction_end(&at)) {
        if (visit->is_done) {
            join(walk, state->last, visit->last);
            return;
        }
        // The call may never return, so a branch knows better what holds after it.
        if ((is_after_call && visit->is_awaited) || walk->steps++ >= MAX_INSTRUCTIONS ||
            !decode(walk, state->address, &at))
            return;
        *visit = (struct visit){state->last, .is_done = true};
        if (instruction_is_filler(&at))
            continue;
        if (at.flow == FLOW_SYSCALL)
            log_system_call(walk, state);
        is_after_call = instruction_is_call(&at);
        if (is_after_call)
            step_call(walk, state, &at);
        else if (instruction_is_direct(&at) || at.flow == FLOW_INDIRECT_JUMP)
            branch(walk, state, &at);
        else if (instruction_continues(&at))
            access_state_step(state, &walk->log, &at);
        if (at.flow == FLOW_BRANCH)
            state->just_set = 0;
        if (!instruction_continues(&at))
            return;
    }
}

// What no branch leads to is taken for a case of the jump table.
static bool find_case(struct access_walk *walk, struct access_state *state)
{
    struct instruction at;
    while (walk->has_table && walk->swept < walk->function->size &&
           decode(walk, walk->function->address + walk->swept, &at)) {
        walk->swept += at.size;
        if (!visit_at(walk, at.address)->is_done && !instruction_is_filler(&at)) {
            *state = walk->at_table;
            state->address = at.address;
            return true;
        }
    }
    return false;
}

struct accesses accesses_find(struct image *image, const struct function *function,
                              struct arena *arena, struct map *callees)
{
    struct access_walk walk = {code_of(image), function,
                               image_bytes(image, function->address, function->size), callees,
                               .log.image = image};
    if (!walk.bytes)
        return (struct accesses){0};
    walk.visits = xcalloc(function->size + 1, sizeof *walk.visits);
    struct access_state state = {function->address, .last = NO_ACCESS};
    for (unsigned number = 0; number < TRACKED_REGISTERS; number++)
        if (convention_argument_registers() >> number & 1)
            state.registers[number].rooted = (struct rooted){ROOT_REGISTER, .id = number};
    state.registers[DWARF_RSP].rooted.root = ROOT_FRAME;
    for (bool has_path = true; has_path && walk.steps < MAX_INSTRUCTIONS;) {
        follow(&walk, &state);
        if (walk.pending.count)
            state = walk.pending.items[--walk.pending.count];
        else
            has_path = find_case(&walk, &state);
    }
    struct accesses found = {
        arena_copy(arena, walk.log.items, walk.log.count, sizeof(struct access)), walk.log.count,
        arena_copy(arena, walk.joins.items, walk.joins.count, sizeof *walk.joins.items),
        walk.joins.count};
    vec_fini(&walk.joins);
    vec_fini(&walk.log);
    vec_fini(&walk.pending);
    free(walk.visits);
    return found;
}

// False unless `address` is a register, or that plus a constant.
static bool split_address(const struct expr *address, uint64_t *base, int64_t *offset)
{
    bool is_sum = address->op == EXPR_ADD && address->b->op == EXPR_CONSTANT;
    *offset = is_sum ? (int64_t)address->b->value : 0;
    address = is_sum ? address->a : address;
    *base = address->value;
    return address->op == EXPR_REGISTER && *offset >= INT32_MIN && *offset <= INT32_MAX;
}

struct rooted accesses_root_of(const struct expr *word)
{
    uint64_t base;
    int64_t offset;
    while (word && word->op == EXPR_ZERO_EXTEND)
        word = word->a;
    if (word && word->op == EXPR_REGISTER && word->value != DWARF_RSP)
        return (struct rooted){ROOT_REGISTER, .id = (uint32_t)word->value};
    if (word && word->op == EXPR_LOAD && split_address(word->a, &base, &offset) &&
        base == DWARF_RSP)
        return (struct rooted){ROOT_STACK_WORD, .id = (uint32_t)offset};
    return (struct rooted){0};
}

struct rooted accesses_frame_slot(struct image *image, uint64_t address, const struct expr *place)
{
    struct unwind_frame frame;
    uint64_t base;
    int64_t offset;
    if (!place || !split_address(place, &base, &offset) ||
        !unwind_frame_at(image, address, &frame) || frame.base_register != base)
        return (struct rooted){0};
    return (struct rooted){ROOT_FRAME, .offset = offset - frame.base_offset + WORD};
}

const struct expr *accesses_argument_bits(struct arena *arena, struct rooted value, uint32_t from)
{
    if (value.offset || value.is_indexed)
        return NULL;
    if (value.root == ROOT_STACK_WORD && !from)
        return expr_load(arena, expr_offset(arena, expr_register(arena, DWARF_RSP), value.id),
                         WORD);
    if (value.root != ROOT_REGISTER || from > (value.id >= DWARF_XMM0 ? WORD : 0))
        return NULL;
    return expr_new(arena, (struct expr){.op = EXPR_REGISTER, .value = value.id, .size = from});
}
