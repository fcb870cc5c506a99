#include "agent/go_frames.h"

#include "agent/cfi.h"

enum { WORD = sizeof(uint64_t) };
enum { FLAG_FIRST_FRAME = 1, FLAG_WRITES_STACK_POINTER = 2 };

// Every version since the register convention has these in its `g` and its `m`.
enum { G_THREAD_AT = 48, G_SAVED_SP_AT = 56, G_SAVED_PC_AT = 64, M_SYSTEM_G_AT = 0 };
// How far below the system stack's saved pointer a function that has switched to it makes its call.
enum { MOST_SWITCH_BYTES = 96 };

// What a function does to the chain of frames.
enum part {
    PART_ORDINARY,
    PART_INTERRUPTS, // its "return address" is an instruction that has yet to run
    PART_HANDLES_SIGNAL,
    PART_SWITCHES,    // it runs its callee on the system stack, for the current goroutine
    PART_GROWS_STACK, // the same, but its callee may go on to another goroutine
    PART_SCHEDULES,   // which this one does
    PART_LEAVES,      // it has left its goroutine for good
};

static const struct {
    char name[24];
    enum part part;
} parts[] = {
    {"runtime.sigpanic", PART_INTERRUPTS},    {"runtime.asyncPreempt", PART_INTERRUPTS},
    {"runtime.cgocallback", PART_INTERRUPTS}, {"runtime.sigtramp", PART_HANDLES_SIGNAL},
    {"runtime.systemstack", PART_SWITCHES},   {"runtime.asmcgocall", PART_SWITCHES},
    {"runtime.morestack", PART_GROWS_STACK},  {"runtime.execute", PART_SCHEDULES},
    {"runtime.mcall", PART_LEAVES},
};

struct go_frame {
    uint64_t bytes; // between the stack pointer and the return address
    uint32_t name, flags;
    enum part part;
};

// The program may have written over its table, so each read stays within that.
static struct cfi_reader reader_at(const struct unwind_go *go, uint64_t offset)
{
    struct range table = unwind_go_range(go);
    uint64_t start = go->bias + offset;
    bool is_inside = start >= table.start && start <= table.end;
    return (struct cfi_reader){(const uint8_t *)(is_inside ? start : table.end),
                               (const uint8_t *)table.end, false};
}

static uint32_t read_word(const struct unwind_go *go, uint64_t offset)
{
    struct cfi_reader reader = reader_at(go, offset);
    return (uint32_t)cfi_fixed(&reader, sizeof(uint32_t), false);
}

// A row is where a function starts, and where its details are.
static uint32_t read_row(const struct unwind_go *go, uint32_t index, bool wants_details)
{
    return read_word(go, go->rows + (2 * (uint64_t)index + wants_details) * 4);
}

static bool starts_with(const struct unwind_go *go, uint32_t name, const char *start, bool is_whole)
{
    struct cfi_reader reader = reader_at(go, (uint64_t)go->names + name);
    for (; *start; start++)
        if ((char)cfi_fixed(&reader, 1, false) != *start)
            return false;
    return !is_whole || !cfi_fixed(&reader, 1, false);
}

// The list has pairs of a change and a length. Negative if it ends before `offset`.
static int32_t read_frame_size(const struct unwind_go *go, uint32_t list, uint64_t offset)
{
    struct cfi_reader pairs = reader_at(go, (uint64_t)go->values + list);
    uint32_t size = UINT32_MAX;
    for (uint64_t end = 0; end <= offset;) {
        uint32_t change = (uint32_t)cfi_variable(&pairs, false);
        if (!list || pairs.is_overrun || (!change && end))
            return -1;
        size += change & 1 ? ~(change >> 1) : change >> 1;
        end += (uint32_t)cfi_variable(&pairs, false);
    }
    return (int32_t)size;
}

static bool find_frame(const struct unwind_go *go, uint64_t pc, struct go_frame *frame)
{
    enum { NAME_AT = 4, FRAME_SIZES_AT = 16 };
    uint64_t offset = pc - go->bias - go->code;
    uint32_t low = 0, high = go->count + 1; // the last row has only the end of the code
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(read_row(go, middle, false) <= offset ? &low : &high) = middle;
    }
    if (low == go->count || read_row(go, low, false) > offset)
        return false;
    offset -= read_row(go, low, false);
    uint64_t details = (uint64_t)go->rows + read_row(go, low, true);
    int32_t size = read_frame_size(go, read_word(go, details + FRAME_SIZES_AT), offset);
    struct cfi_reader flags = reader_at(go, details + go->flags_at);
    *frame = (struct go_frame){(uint64_t)size, read_word(go, details + NAME_AT),
                               (uint32_t)cfi_fixed(&flags, 1, false), PART_ORDINARY};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (starts_with(go, frame->name, parts[i].name, true))
            frame->part = parts[i].part;
    // Neither has switched at its first instruction, nor has the wrapper of the same name.
    if (!offset || (frame->part == PART_SWITCHES && !(frame->flags & FLAG_WRITES_STACK_POINTER))) {
        frame->flags &= ~(uint32_t)FLAG_WRITES_STACK_POINTER;
        frame->part = frame->part >= PART_SWITCHES ? PART_ORDINARY : frame->part;
    }
    return size >= 0 && size % WORD == 0;
}

union frame_rule go_frames_find_rule(const struct unwind_go *go, uint64_t pc)
{
    struct go_frame frame;
    if (!find_frame(go, pc, &frame))
        return (union frame_rule){.kind = FRAME_NO_RULES};
    uint64_t words = frame.bytes / WORD + 1;
    if (frame.part != PART_ORDINARY || words >> FRAME_WORDS_BITS)
        return (union frame_rule){.kind = FRAME_OTHER};
    if (frame.flags & (FLAG_FIRST_FRAME | FLAG_WRITES_STACK_POINTER))
        return (union frame_rule){.kind = frame.flags & FLAG_FIRST_FRAME ? FRAME_FIRST
                                                                         : FRAME_NO_RULES};
    // A frame starts with the caller's frame pointer.
    return (union frame_rule){.words = words % (1 << FRAME_WORDS_BITS),
                              .kind = FRAME_ORDINARY,
                              .lowest_saved = frame.bytes ? 2 : 1,
                              .frame_pointer_at = frame.bytes ? 2 : 0};
}

static void move_to(struct stack_walk *walk, uint64_t pc, uint64_t stack_pointer, bool is_return)
{
    walk->registers[CPU_PC_REGISTER] = pc;
    walk->registers[CPU_STACK_REGISTER] = stack_pointer;
    walk->is_return = is_return;
}

static void step_out(struct stack_walk *walk, const struct go_frame *frame)
{
    uint64_t slot = walk->registers[CPU_STACK_REGISTER] + frame->bytes;
    if (frame->bytes)
        walk->registers[CPU_FRAME_REGISTER] = frame_step_load(walk, slot - WORD);
    move_to(walk, frame_step_load(walk, slot), slot + WORD, frame->part != PART_INTERRUPTS);
}

// Without the C library, the kernel has the handler return to a function of Go's.
static void leave_signal(const struct unwind_go *go, struct stack_walk *walk)
{
    struct go_frame restorer;
    if (!find_frame(go, walk->registers[CPU_PC_REGISTER], &restorer) ||
        !starts_with(go, restorer.name, "runtime.sigreturn", false))
        return;
    uint64_t context = walk->registers[CPU_STACK_REGISTER];
    walk->registers[CPU_FRAME_REGISTER] = frame_step_load(walk, context + CPU_SIGNAL_FRAME_AT);
    move_to(walk, frame_step_load(walk, context + CPU_SIGNAL_PC_AT),
            frame_step_load(walk, context + CPU_SIGNAL_STACK_AT), false);
}

// Goes on where the thread's goroutine stopped for the system stack, or ends if it has none.
static void return_to_goroutine(const struct unwind_go *go, struct stack_walk *walk,
                                const struct go_frame *frame)
{
    int64_t offset = go->g_offset_slot
                         ? (int64_t)frame_step_load(walk, go->bias + go->g_offset_slot)
                         : go->g_offset;
    if (offset >= 0 || !go->goroutine_at || !runtime_thread_pointer(walk->fetch->agent)) {
        walk->has_failed = true;
        return;
    }
    uint64_t thread = frame_step_load(walk, cpu_thread_load(offset) + G_THREAD_AT);
    uint64_t system = frame_step_load(walk, thread + M_SYSTEM_G_AT);
    uint64_t top = frame_step_load(walk, system + G_SAVED_SP_AT);
    walk->has_failed |= top - walk->registers[CPU_STACK_REGISTER] > MOST_SWITCH_BYTES;
    uint64_t goroutine = frame_step_load(walk, thread + go->goroutine_at);
    if (!goroutine || walk->has_scheduled)
        move_to(walk, 0, 0, true);
    else
        move_to(walk, frame_step_load(walk, goroutine + G_SAVED_PC_AT),
                frame_step_load(walk, goroutine + G_SAVED_SP_AT), frame->part == PART_GROWS_STACK);
}

bool go_frames_step(const struct unwind_go *go, struct stack_walk *walk, uint64_t pc)
{
    struct go_frame frame;
    if (!find_frame(go, pc, &frame))
        return false;
    walk->has_scheduled |= frame.part == PART_SCHEDULES;
    if (frame.part == PART_SWITCHES || frame.part == PART_GROWS_STACK)
        return_to_goroutine(go, walk, &frame);
    else if (frame.part == PART_LEAVES ||
             (frame.part == PART_ORDINARY && frame.flags & FLAG_FIRST_FRAME))
        move_to(walk, 0, 0, true);
    else if (frame.part == PART_ORDINARY && frame.flags & FLAG_WRITES_STACK_POINTER)
        walk->has_failed = true;
    else
        step_out(walk, &frame);
    if (frame.part == PART_HANDLES_SIGNAL)
        leave_signal(go, walk);
    return true;
}
