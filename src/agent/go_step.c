#include "agent/go_step.h"

#include "agent/go_frames.h"

enum { WORD = sizeof(uint64_t) };

// Every version since the register convention has these in its `g` and its `m`.
enum { G_THREAD_AT = 48, G_SAVED_SP_AT = 56, G_SAVED_PC_AT = 64, M_SYSTEM_G_AT = 0 };
// How far below the system stack's saved pointer a function that has switched to it makes its call.
enum { MOST_SWITCH_BYTES = 96 };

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
    move_to(walk, frame_step_load(walk, slot), slot + WORD, frame->part != GO_PART_INTERRUPTS);
}

// Without the C library, the kernel has the handler return to a function of Go's.
static void leave_signal(const struct unwind_go *go, struct stack_walk *walk)
{
    struct go_frame restorer;
    if (!go_frames_find(go, walk->registers[CPU_PC_REGISTER], &restorer) ||
        !go_frames_name_starts(go, restorer.name, "runtime.sigreturn", false))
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
                frame_step_load(walk, goroutine + G_SAVED_SP_AT),
                frame->part == GO_PART_GROWS_STACK);
}

bool go_step(struct stack_walk *walk, uint64_t pc)
{
    const struct agent *agent = walk->fetch->agent;
    const struct unwind_go *go = unwind_object_go(agent, walk->object);
    struct go_frame frame;
    if (!go || direct_reads_has_hole(&agent->direct, unwind_go_range(go)) ||
        !go_frames_find(go, pc, &frame))
        return false;
    walk->has_scheduled |= frame.part == GO_PART_SCHEDULES;
    if (frame.part == GO_PART_SWITCHES || frame.part == GO_PART_GROWS_STACK)
        return_to_goroutine(go, walk, &frame);
    else if (frame.part == GO_PART_LEAVES ||
             (frame.part == GO_PART_ORDINARY && frame.flags & GO_FRAME_IS_FIRST))
        move_to(walk, 0, 0, true);
    else if (frame.part == GO_PART_ORDINARY && frame.flags & GO_FRAME_WRITES_STACK_POINTER)
        walk->has_failed = true;
    else
        step_out(walk, &frame);
    if (frame.part == GO_PART_HANDLES_SIGNAL)
        leave_signal(go, walk);
    return true;
}
