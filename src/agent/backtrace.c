#include "agent/backtrace.h"

#include "agent/frame_rule.h"
#include "agent/frame_step.h"
#include "agent/go_step.h"
#include "agent/thread.h"
#include "agent/thunk.h"

enum { THUNKS_PER_FRAME = 2, WORD = sizeof(uint64_t), WINDOW_BYTES = 256 };

enum {
    ALL_REGISTERS = (1 << CPU_UNWOUND_REGISTERS) - 1,
    FRAME_REGISTERS = 1 << CPU_STACK_REGISTER | 1 << CPU_FRAME_REGISTER | 1 << CPU_PC_REGISTER,
};

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define unlikely(condition) __builtin_expect(condition, 0)

// The registers that a frame_rule follows.
struct frame_registers {
    uint64_t pc, stack_pointer, frame_pointer;
    uint64_t frame_pointer_from; // the word of the stack that it was read from, or one of these:
};
enum { FROM_NOTED_INPUT, FROM_HIT };

struct backtrace {
    struct stack_walk walk;
    uint64_t frame_pointer_from;
    struct unwind_cache *cache;
    struct walk_inputs *inputs;
    struct range stack; // what is read directly
    uint8_t *at, *end;  // of the places
    // A part of a stack that only the kernel may read, such as a coroutine's.
    struct range window;
    uint8_t window_bytes[WINDOW_BYTES];
};

uint64_t backtrace_stack_bytes(const struct fetch *fetch)
{
    uint64_t start = fetch->stack_pointer, end = fetch_safe_end(fetch, start);
    return end && !frame_step_may_be_off_stack(fetch, start) ? end - start : 0;
}

static bool holds(const struct unwind_object *object, uint64_t pc)
{
    return pc < load_acquire(&object->code.end) && pc >= object->code.start;
}

static uint16_t *hint_for(struct unwind_cache *cache, uint64_t pc)
{
    return &cache->hints[pc / CPU_PAGE_BYTES % UNWIND_CACHE_HINTS];
}

static const struct unwind_object *find_object(const struct agent *agent,
                                               struct unwind_cache *cache, uint64_t pc)
{
    uint32_t count = load_acquire(&agent->object_count);
    uint32_t index = cache ? load_relaxed(hint_for(cache, pc)) : 0;
    if (index < count && holds(&agent->objects[index], pc))
        return &agent->objects[index];
    for (index = 0; index < count; index++) {
        if (!holds(&agent->objects[index], pc))
            continue;
        if (cache)
            store_relaxed(hint_for(cache, pc), (uint16_t)index);
        return &agent->objects[index];
    }
    return NULL;
}

static ALWAYS_INLINE uint64_t place_in(const struct unwind_object *object, uint64_t pc,
                                       bool is_return)
{
    uint64_t place = object ? (pc - object->bias) | (uint64_t)object->number << CODE_OBJECT_SHIFT
                            : pc & CODE_ADDRESS_MASK;
    return place | (uint64_t)is_return << CODE_RETURN_BIT;
}

static ALWAYS_INLINE uint8_t *put_place(uint8_t *at, uint64_t place)
{
    __builtin_memcpy(at, &place, sizeof place);
    return at + sizeof place;
}

static ALWAYS_INLINE struct frame_registers get_frame(const struct backtrace *self)
{
    const uint64_t *registers = self->walk.registers;
    return (struct frame_registers){registers[CPU_PC_REGISTER], registers[CPU_STACK_REGISTER],
                                    registers[CPU_FRAME_REGISTER], self->frame_pointer_from};
}

static ALWAYS_INLINE void set_frame(struct backtrace *self, struct frame_registers frame)
{
    self->walk.registers[CPU_PC_REGISTER] = frame.pc;
    self->walk.registers[CPU_STACK_REGISTER] = frame.stack_pointer;
    self->walk.registers[CPU_FRAME_REGISTER] = frame.frame_pointer;
    self->frame_pointer_from = frame.frame_pointer_from;
    self->walk.known = FRAME_REGISTERS;
    self->walk.is_return = true;
}

// Where the words end that a frame has saved: its canonical frame address.
static ALWAYS_INLINE uint64_t saved_end(const struct frame_registers *frame, union frame_rule rule)
{
    return (rule.is_by_frame_pointer ? frame->frame_pointer : frame->stack_pointer) +
           (uint64_t)rule.words * WORD;
}

static ALWAYS_INLINE bool is_on_stack(struct range stack, uint64_t end, union frame_rule rule)
{
    return end <= stack.end && end >= stack.start + (uint64_t)rule.lowest_saved * WORD;
}

static ALWAYS_INLINE uint64_t word_below(const uint8_t *end, uint32_t words)
{
    uint64_t word;
    __builtin_memcpy(&word, end - (size_t)words * WORD, sizeof word);
    return word;
}

// `copy_end` is where the saved words that end at `end` can be read.
static ALWAYS_INLINE void step_out(struct frame_registers *frame, union frame_rule rule,
                                   uint64_t end, const uint8_t *copy_end)
{
    frame->stack_pointer = end;
    frame->pc = word_below(copy_end, 1);
    if (rule.frame_pointer_at) {
        frame->frame_pointer = word_below(copy_end, rule.frame_pointer_at);
        frame->frame_pointer_from = end - (uint64_t)rule.frame_pointer_at * WORD;
    }
}

// A frame adds two at most, so there is room. Returns the new count.
static ALWAYS_INLINE uint32_t note_word(struct walk_inputs *inputs, uint32_t count, uint64_t offset,
                                        uint64_t word)
{
    inputs->offsets[count] = (uint32_t)offset;
    inputs->words[count] = word;
    return count + 1;
}

// Steps out of a frame that is on the stack, and notes what that takes. The frame pointer is an
// input only once a frame is found by it: in other code the register holds any variable.
static ALWAYS_INLINE uint32_t step_out_noting(struct frame_registers *frame, union frame_rule rule,
                                              uint64_t end, uint64_t stack_start,
                                              struct walk_inputs *inputs, uint32_t count)
{
    if (rule.is_by_frame_pointer) {
        if (frame->frame_pointer_from == FROM_HIT)
            inputs->uses_frame_pointer = true;
        else if (frame->frame_pointer_from != FROM_NOTED_INPUT)
            count = note_word(inputs, count, frame->frame_pointer_from - stack_start,
                              frame->frame_pointer);
        frame->frame_pointer_from = FROM_NOTED_INPUT;
    }
    step_out(frame, rule, end, (const uint8_t *)end);
    return note_word(inputs, count, end - WORD - stack_start, frame->pc);
}

// What run() needs of the object that it is in.
struct current_object {
    uint64_t start, size; // of its code
    uint64_t key_bias;
    uint64_t place_bias; // makes a place of a return address
};

// Says whether the hint is right. The thunk's code is never entered.
static ALWAYS_INLINE bool enter_hinted(const struct agent *agent, struct unwind_cache *cache,
                                       uint64_t pc, struct current_object *current)
{
    size_t index = load_relaxed(hint_for(cache, pc));
    if (index >= load_acquire(&agent->object_count))
        return false;
    const struct unwind_object *object = &agent->objects[index];
    uint64_t end = load_acquire(&object->code.end), start = object->code.start;
    *current = (struct current_object){start, end - start, cache->key_biases[index],
                                       place_in(object, object->bias, true) - object->bias};
    return pc >= start && pc < end &&
           (end < agent->settings.resident.start || start >= agent->settings.resident.end);
}

// Takes the frames that follow as long as they are ordinary, cached and on the stack. This loop is
// most of a backtrace, so it calls nothing. It starts at a return address, with no unwind rules
// withdrawn.
static ALWAYS_INLINE void run(struct backtrace *self, struct walk_inputs *inputs)
{
    const struct agent *agent = self->walk.fetch->agent;
    struct unwind_cache *cache = self->cache;
    struct current_object current = {0};
    struct frame_registers frame = get_frame(self);
    uint32_t input_count = inputs ? inputs->count : 0;
    uint8_t *at = self->at;
    while (at < self->end) {
        uint64_t within = frame.pc - 1;
        if (within - current.start >= current.size && !enter_hinted(agent, cache, within, &current))
            break;
        union frame_rule rule;
        if (unlikely(!frame_rule_recall(cache, within, current.key_bias, &rule) ||
                     rule.kind != FRAME_ORDINARY))
            break;
        uint64_t end = saved_end(&frame, rule);
        if (unlikely(!is_on_stack(self->stack, end, rule)))
            break;
        at = put_place(at, frame.pc + current.place_bias);
        if (inputs)
            input_count =
                step_out_noting(&frame, rule, end, self->stack.start, inputs, input_count);
        else
            step_out(&frame, rule, end, (const uint8_t *)end);
    }
    if (inputs)
        inputs->count = input_count;
    if (at != self->at)
        set_frame(self, frame);
    self->at = at;
}

// Returns how many frames it took.
static __attribute__((noinline)) uint64_t take_ordinary_frames(struct backtrace *self)
{
    const uint8_t *first = self->at;
    if (self->inputs)
        run(self, self->inputs);
    else
        run(self, NULL);
    return (uint64_t)(self->at - first) / WORD;
}

static void give_up_inputs(struct backtrace *self)
{
    if (self->inputs)
        self->inputs->count = UINT32_MAX;
    self->inputs = NULL;
}

// Returns where the copy of `saved` ends, or NULL if the kernel gives none.
static const uint8_t *copy_saved(struct backtrace *self, struct range saved)
{
    const struct fetch *fetch = self->walk.fetch;
    if (saved.start > saved.end)
        return NULL;
    if (saved.start < self->window.start || saved.end > self->window.end) {
        uint64_t to_page_end = saved.end - saved.start + -saved.end % CPU_PAGE_BYTES;
        uint64_t size = runtime_min(WINDOW_BYTES, to_page_end);
        self->window = (struct range){0};
        if (!runtime_read(fetch->agent, thread_buffer_vtid(fetch->thread_buffer),
                          self->window_bytes, saved.start, size))
            return NULL;
        self->window = (struct range){saved.start, saved.start + size};
    }
    return self->window_bytes + (saved.end - self->window.start);
}

// Fails, having changed no register, unless it can read all that the frame has saved.
static bool step_by_rule(struct backtrace *self, union frame_rule rule)
{
    struct frame_registers frame = get_frame(self);
    uint64_t end = saved_end(&frame, rule);
    const uint8_t *copy_end = (const uint8_t *)end;
    if (!is_on_stack(self->stack, end, rule)) {
        give_up_inputs(self);
        copy_end = copy_saved(self, (struct range){end - (uint64_t)rule.lowest_saved * WORD, end});
        if (!copy_end)
            return false;
    }
    if (self->inputs)
        self->inputs->count = step_out_noting(&frame, rule, end, self->stack.start, self->inputs,
                                              self->inputs->count);
    else
        step_out(&frame, rule, end, copy_end);
    set_frame(self, frame);
    return true;
}

static void step(struct backtrace *self, uint64_t pc, bool follows_all)
{
    struct stack_walk *walk = &self->walk;
    union frame_rule rule = {.kind = walk->object ? FRAME_OTHER : FRAME_NO_RULES};
    if (walk->object && !follows_all)
        rule = frame_rule_find(walk->fetch->agent, self->cache, walk->object, pc);
    if (rule.kind == FRAME_FIRST) {
        walk->registers[CPU_PC_REGISTER] = 0;
    } else if (rule.kind == FRAME_NO_RULES) {
        walk->has_failed = true;
    } else if (rule.kind == FRAME_OTHER || !step_by_rule(self, rule)) {
        give_up_inputs(self);
        if (!go_step(walk, pc))
            frame_step(walk, pc);
    }
}

// Says whether it reached the thread's first frame.
static bool take_frames(struct backtrace *self, bool follows_all)
{
    struct stack_walk *walk = &self->walk;
    const struct agent *agent = walk->fetch->agent;
    bool may_run = self->cache && !follows_all && !load_acquire(&agent->direct.hole_count);
    uint64_t most_steps = (uint64_t)(self->end - self->at) / WORD * THUNKS_PER_FRAME;
    for (uint64_t steps = 0; !walk->has_failed && steps <= most_steps; steps++) {
        if (may_run && walk->is_return)
            steps += take_ordinary_frames(self);
        uint64_t pc = thunk_find_caller(agent, walk->registers[CPU_STACK_REGISTER] - WORD,
                                        walk->registers[CPU_PC_REGISTER]);
        if (!pc || self->at == self->end)
            return !pc;
        walk->object = find_object(agent, self->cache, pc - walk->is_return);
        if (pc < agent->settings.resident.start || pc >= agent->settings.resident.end)
            self->at = put_place(self->at, place_in(walk->object, pc, walk->is_return));
        else
            give_up_inputs(self);
        step(self, pc - walk->is_return, follows_all);
    }
    return false;
}

static void begin(struct backtrace *self, const struct evaluation *evaluation, uint64_t pc)
{
    struct stack_walk *walk = &self->walk;
    walk->fetch = &evaluation->fetch;
    for (unsigned number = 0; number < CPU_UNWOUND_REGISTERS; number++)
        walk->registers[number] =
            number == CPU_PC_REGISTER ? pc : cpu_hit_register(evaluation->hit, number);
    walk->known = ALL_REGISTERS;
    walk->is_return = walk->has_failed = walk->lacks_register = walk->has_scheduled = false;
    self->frame_pointer_from = FROM_HIT;
}

enum value_state backtrace_walk(struct evaluation *evaluation, uint64_t pc, uint8_t *places,
                                uint32_t *count, struct walk_inputs *inputs)
{
    const struct fetch *fetch = &evaluation->fetch;
    uint64_t stack_bytes = backtrace_stack_bytes(fetch);
    struct backtrace self;
    self.cache = (struct unwind_cache *)load_acquire(&fetch->agent->backtrace_memory);
    self.inputs = inputs;
    // An input's offset has 32 bits.
    self.stack = (struct range){fetch->stack_pointer,
                                fetch->stack_pointer + runtime_min(stack_bytes, UINT32_MAX)};
    self.end = places + (size_t)*count * WORD;
    self.window = (struct range){0};
    if (inputs) {
        inputs->frame_pointer = cpu_hit_register(evaluation->hit, CPU_FRAME_REGISTER);
        inputs->count = inputs->uses_frame_pointer = 0;
    }
    if (*count > BACKTRACE_MAX_FRAMES)
        give_up_inputs(&self);
    // A frame that is found by any other register takes a second walk, which follows them all.
    for (bool follows_all = false;; follows_all = true) {
        begin(&self, evaluation, pc);
        self.at = places;
        bool is_whole = take_frames(&self, follows_all);
        *count = (uint32_t)((size_t)(self.at - places) / WORD);
        if (!self.walk.lacks_register)
            return is_whole ? VALUE_OK : *count ? VALUE_CUT : VALUE_UNAVAILABLE;
    }
}

// `place` is 0 if it is not known.
static uint8_t *put_caller(uint8_t *at, uint64_t place)
{
    uint32_t count = place ? CALLER_PLACES : 0;
    *at = place ? VALUE_OK : VALUE_UNAVAILABLE;
    __builtin_memcpy(at + 1, &count, sizeof count);
    return place ? put_place(at + BACKTRACE_HEAD_BYTES, place) : at + BACKTRACE_HEAD_BYTES;
}

uint8_t *backtrace_store_return(const struct fetch *fetch, const struct hit *hit, uint8_t *at)
{
    const struct agent *agent = fetch->agent;
    uint64_t pc = 0;
    // A function that was jumped to may have a new stack, with no page above it.
    if (hit->frame % CPU_PAGE_BYTES)
        pc = cpu_return_address(hit);
    else if (!runtime_read(agent, thread_buffer_vtid(fetch->thread_buffer), &pc, hit->frame, WORD))
        pc = 0;
    pc = thunk_find_caller(agent, hit->frame, pc);
    if (!pc || (pc >= agent->settings.resident.start && pc < agent->settings.resident.end))
        return put_caller(at, 0);
    struct unwind_cache *cache = (struct unwind_cache *)load_acquire(&agent->backtrace_memory);
    return put_caller(at, place_in(find_object(agent, cache, pc - 1), pc, true));
}

uint8_t *backtrace_store_caller(struct evaluation *evaluation, uint64_t pc, uint8_t *at)
{
    uint64_t places[2];
    uint32_t count = sizeof places / WORD;
    backtrace_walk(evaluation, pc, (uint8_t *)places, &count, NULL);
    return put_caller(at, count == sizeof places / WORD ? places[1] : 0);
}
