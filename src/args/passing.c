#include "args/passing.h"

#include "arch/candidates.h"
#include "args/rewritten.h"

enum { MAX_TRIALS = 4096, MAX_REMOTE = 2 };

// Slot 0 is the result, and the parameters follow.
struct passed {
    const struct type *type;
    struct candidates candidates;
    size_t first; // the first slot of this type, whose choice holds
    size_t choice;
    struct value seen; // where the evidence has it, as far as that goes

    struct value agreed; // by the choices that have survived
    bool is_open;
};

struct inquest {
    struct values *values;
    struct call_placement call;
    struct dialect dialect;
    struct arena scratch;
    struct passed *slots;
    struct value *trial; // of each slot
    size_t count;

    uint64_t read, set; // registers: see convention_find_use() and convention_find_set()
    struct accesses accesses;
    bool has_no_buffer;
    bool trusts_set;
    unsigned trials, survivors;
};

static const struct type_candidate *chosen(const struct inquest *inquest, size_t index)
{
    const struct passed *first = &inquest->slots[inquest->slots[index].first];
    return &first->candidates.items[first->choice];
}

// Places the first `count` slots.
static void place_trial(struct inquest *inquest, struct arena *arena, size_t count)
{
    struct value *trial = inquest->trial;
    for (size_t i = 0; i < count; i++)
        trial[i] = (struct value){.type = chosen(inquest, i)->type};
    convention_place(arena, inquest->dialect, inquest->call.result ? trial : NULL, trial + 1,
                     count - 1);
}

static bool is_on_stack(const struct value *value)
{
    return value_registers(value) & ~convention_argument_registers();
}

// Whether nothing says where on the stack the slot would be.
static bool is_adrift(const struct inquest *inquest, size_t index)
{
    for (size_t i = 1; index && is_on_stack(&inquest->trial[index]) && i <= index; i++)
        if (chosen(inquest, i)->has_unknown_size && is_on_stack(&inquest->trial[i]))
            return true;
    return false;
}

static bool contradicts(struct inquest *inquest, size_t index)
{
    const struct value *seen = &inquest->slots[index].seen, *tried = &inquest->trial[index];
    if (seen->place.kind == PLACE_NONE)
        return false;
    if (seen->place.kind == PLACE_STACK) {
        // Where an invisible reference is on the stack, clang gives its slot as the object's place.
        return !is_on_stack(tried) ||
               (tried->place.kind == PLACE_STACK && !is_adrift(inquest, index) &&
                tried->place.stack_offset != seen->place.stack_offset);
    }
    uint64_t registers = value_registers(seen) & convention_argument_registers();
    if (tried->place.kind == PLACE_NONE) // in a register that is wider than any that a probe saves
        return is_on_stack(seen);
    if (seen->place.kind == PLACE_MEMORY)
        return tried->place.kind != PLACE_MEMORY || value_registers(seen) != value_registers(tried);
    if (registers && tried->place.kind != PLACE_PIECES)
        return type_is_complete(seen->type) || registers != value_registers(tried);
    for (uint32_t i = 0; i < seen->place.piece_count; i++) {
        const struct piece *piece = &seen->place.pieces[i];
        struct value byte =
            value_part(&inquest->scratch, tried, piece->offset, type_builtin("char"));
        if (piece->value->op == EXPR_REGISTER &&
            value_registers(&byte) != 1ULL << piece->value->value)
            return true;
    }
    return is_on_stack(seen) && !is_on_stack(tried);
}

// The code sets another register of results than the candidate has, and not one that it does have.
static bool sets_other_result(const struct inquest *inquest)
{
    const struct value *result = inquest->trial;
    uint64_t own = value_registers(result);
    return result->place.kind == PLACE_PIECES && inquest->set & ~own &&
           (own & ~inquest->set || !own);
}

static bool contradicts_result(const struct inquest *inquest)
{
    if (inquest->trial->place.kind == PLACE_MEMORY)
        return inquest->has_no_buffer;
    return inquest->trusts_set && sets_other_result(inquest);
}

static bool reads_other_registers(const struct inquest *inquest)
{
    uint64_t filled = 0;
    for (size_t i = 1; i < inquest->count; i++) {
        filled |= value_registers(&inquest->trial[i]);
        if (inquest->trial[i].place.kind == PLACE_NONE)
            filled |= ~convention_address_registers();
    }
    if (inquest->trial->place.kind == PLACE_MEMORY) {
        struct value buffer = placement_integer_argument(inquest->values, 0);
        filled |= value_registers(&buffer);
    }
    return inquest->read & ~filled;
}

// Whether some parameter may be this far above the stack pointer.
static bool fills_stack_at(const struct inquest *inquest, int64_t offset)
{
    for (size_t i = 1; i < inquest->count; i++) {
        const struct value *value = &inquest->trial[i];
        if (is_on_stack(value) &&
            (value->place.kind != PLACE_STACK || is_adrift(inquest, i) ||
             (uint64_t)(offset - value->place.stack_offset) < type_size(value->type)))
            return true;
    }
    return false;
}

static bool reads_other_stack(const struct inquest *inquest)
{
    for (size_t i = 0; i < inquest->accesses.count; i++) {
        const struct access *access = &inquest->accesses.items[i];
        struct rooted at = access->place;
        if (access->kind == ACCESS_READ && at.root == ROOT_FRAME && !at.id && !at.is_indexed &&
            at.offset >= (int64_t)sizeof(void *) && !fills_stack_at(inquest, at.offset))
            return true;
    }
    return false;
}

static bool is_same_expr(const struct expr *a, const struct expr *b)
{
    if (!a || !b)
        return a == b;
    return a->op == b->op && a->size == b->size && a->value == b->value &&
           is_same_expr(a->a, b->a) && is_same_expr(a->b, b->b);
}

static bool is_same_place(const struct place *a, const struct place *b)
{
    if (a->kind != b->kind || a->piece_count != b->piece_count ||
        !is_same_expr(a->address, b->address))
        return false;
    for (uint32_t i = 0; i < a->piece_count; i++)
        if (a->pieces[i].offset != b->pieces[i].offset ||
            !is_same_expr(a->pieces[i].value, b->pieces[i].value))
            return false;
    return true;
}

static void add_survivor(struct inquest *inquest)
{
    if (!inquest->survivors)
        place_trial(inquest, &inquest->values->arena, inquest->count);
    for (size_t i = 0; i < inquest->count; i++) {
        struct passed *slot = &inquest->slots[i];
        if (!inquest->survivors)
            slot->agreed = inquest->trial[i];
        slot->is_open |= chosen(inquest, i)->has_unknown_size || is_adrift(inquest, i) ||
                         !is_same_place(&slot->agreed.place, &inquest->trial[i].place);
    }
    inquest->survivors++;
}

// Tries each choice for the slots from `index` on that has at most `remote` remote candidates.
static void search(struct inquest *inquest, size_t index, unsigned remote)
{
    if (index == inquest->count) {
        if (!reads_other_registers(inquest) && !reads_other_stack(inquest))
            add_survivor(inquest);
        return;
    }
    struct passed *slot = &inquest->slots[index];
    size_t count = slot->first == index ? slot->candidates.count : 1;
    for (slot->choice = 0; slot->choice < count && inquest->trials < MAX_TRIALS; slot->choice++) {
        bool is_remote = slot->first == index && chosen(inquest, index)->is_remote;
        if (is_remote && !remote)
            continue;
        inquest->trials++;
        place_trial(inquest, &inquest->scratch, index + 1);
        if (!(index ? contradicts(inquest, index) : contradicts_result(inquest)))
            search(inquest, index + 1, remote - is_remote);
    }
    slot->choice = 0;
}

// gcc's DWARF does not say how a class is passed, but a parameter's location can show it.
static bool is_seen_by_reference(const struct location *location)
{
    const struct type *type = location->value.type;
    const struct type_body *body = type_body(type);
    if (!type_is_record(type) ||
        (!body->has_constructors && !body->passing_doubt && body->passing == PASS_BY_VALUE))
        return false;
    const struct expr *address = location->value.place.address;
    return location->is_indirect || (address && address->op == EXPR_REGISTER);
}

static void settle_by_reference(struct inquest *inquest, struct passed *slot)
{
    struct type_body body = {.is_complete = true, .passing = PASS_BY_REFERENCE};
    struct arena *arena = &inquest->scratch;
    slot->candidates = (struct candidates){.count = 1};
    slot->candidates.items->type =
        type_new(arena, (struct type){.kind = TYPE_STRUCT,
                                      .body = arena_copy(arena, &body, 1, sizeof body)});
}

// Returns whether some type has several candidates.
static bool list_slots(struct inquest *inquest, const struct location *locations)
{
    bool has_choice = false;
    for (size_t i = 0; i < inquest->count; i++) {
        struct passed *slot = &inquest->slots[i];
        const struct value *value = i ? &inquest->call.parameters[i - 1] : inquest->call.result;
        slot->type = value ? type_strip(value->type) : type_builtin("void");
        while (inquest->slots[slot->first].type != slot->type)
            slot->first++;
        if (slot->first == i)
            candidates_list(&inquest->scratch, inquest->dialect, slot->type, &slot->candidates);
        if (i && locations && is_seen_by_reference(&locations[i - 1]))
            settle_by_reference(inquest, &inquest->slots[slot->first]);
    }
    for (size_t i = 0; i < inquest->count; i++)
        has_choice |= inquest->slots[i].candidates.count > 1;
    return has_choice;
}

// The registers of the result's candidates.
static uint64_t list_result_registers(struct inquest *inquest)
{
    uint64_t registers = 0;
    struct passed *slot = inquest->slots;
    for (slot->choice = 0; slot->choice < slot->candidates.count; slot->choice++) {
        place_trial(inquest, &inquest->scratch, 1);
        registers |=
            inquest->trial->place.kind == PLACE_PIECES ? value_registers(inquest->trial) : 0;
    }
    slot->choice = 0;
    return registers;
}

static void gather_evidence(struct inquest *inquest, const struct location *locations)
{
    struct values *values = inquest->values;
    const struct function *function = inquest->call.function;
    for (size_t i = 1; locations && i < inquest->count; i++) {
        const struct location *location = &locations[i - 1];
        struct passed *slot = &inquest->slots[i];
        if (location->state == LOCATION_FOUND)
            slot->seen = location->value;
        else if (location->state == LOCATION_FRAME && !location->is_indirect)
            slot->seen = rewritten_find_spilled(
                values, function, inquest->call.signature->parameters[i - 1].name, slot->type);
    }
    // A variadic function saves all the registers that might hold arguments.
    if (!inquest->call.signature->is_variadic) {
        inquest->accesses = call_graph_accesses(values, function);
        inquest->read = convention_find_use(values->image, function, function->address,
                                            convention_argument_registers())
                            .read;
    }
    if (inquest->slots->candidates.count > 1) {
        inquest->has_no_buffer = convention_find_buffer(values->image, function) == BUFFER_ABSENT;
        inquest->set =
            convention_find_set(values->image, function) & list_result_registers(inquest);
    }
}

// Starts anew, and says whether any choice survives.
static bool search_all(struct inquest *inquest, bool trusts_set, unsigned most_remote)
{
    inquest->trusts_set = trusts_set;
    inquest->survivors = 0;
    for (size_t i = 0; i < inquest->count; i++)
        inquest->slots[i].is_open = false;
    for (unsigned remote = 0; remote <= most_remote && !inquest->survivors; remote++)
        search(inquest, 0, remote);
    return inquest->survivors;
}

// What the code sets for its result is only a hint. Returns whether that alone has made a remote
// candidate win.
static bool decide(struct inquest *inquest)
{
    if (search_all(inquest, true, 0))
        return false;
    bool may_be_usual = search_all(inquest, false, 0);
    if (search_all(inquest, true, MAX_REMOTE))
        return may_be_usual;
    search_all(inquest, false, MAX_REMOTE);
    return false;
}

void passing_place(struct values *values, struct call_placement call, struct dialect dialect,
                   const struct location *locations, bool may_be_rewritten)
{
    size_t count = call.signature->parameter_count + 1;
    scoped_free struct passed *slots = xcalloc(count, sizeof *slots);
    scoped_free struct value *trial = xcalloc(count, sizeof *trial);
    struct inquest inquest = {values, call, dialect, .slots = slots, trial, count};
    bool is_hinted = false;
    if (list_slots(&inquest, locations)) {
        if (!may_be_rewritten) {
            gather_evidence(&inquest, locations);
            is_hinted = decide(&inquest);
        }
        // Evidence that refutes every choice is of some other convention.
        if (!inquest.survivors) {
            for (size_t i = 0; i < count; i++)
                slots[i].seen.place.kind = PLACE_NONE;
            inquest.read = 0;
            inquest.accesses.count = 0;
            inquest.has_no_buffer = false;
            search_all(&inquest, false, 0);
        }
    }
    if (!inquest.survivors)
        add_survivor(&inquest);

    bool is_past_choice = false;
    for (size_t i = !call.result; i < count; i++) {
        struct value *value = i ? &call.parameters[i - 1] : call.result;
        is_past_choice |= slots[i].candidates.count > 1;
        bool is_open = slots[i].is_open || (is_past_choice && inquest.trials >= MAX_TRIALS);
        value->place = is_open ? (struct place){.kind = PLACE_NONE} : slots[i].agreed.place;
        value->is_guessed =
            is_open || slots[i].agreed.is_guessed || (is_hinted && slots[i].first == 0);
    }
    arena_fini(&inquest.scratch);
}
