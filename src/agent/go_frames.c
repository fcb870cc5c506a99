#include "agent/go_frames.h"

#include "agent/cfi.h"

enum { WORD = sizeof(uint64_t) };

static const struct {
    char name[24];
    enum go_part part;
} parts[] = {
    {"runtime.sigpanic", GO_PART_INTERRUPTS},    {"runtime.asyncPreempt", GO_PART_INTERRUPTS},
    {"runtime.cgocallback", GO_PART_INTERRUPTS}, {"runtime.sigtramp", GO_PART_HANDLES_SIGNAL},
    {"runtime.systemstack", GO_PART_SWITCHES},   {"runtime.asmcgocall", GO_PART_SWITCHES},
    {"runtime.morestack", GO_PART_GROWS_STACK},  {"runtime.execute", GO_PART_SCHEDULES},
    {"runtime.mcall", GO_PART_LEAVES},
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

bool go_frames_name_starts(const struct unwind_go *go, uint32_t name, const char *start,
                           bool is_whole)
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

bool go_frames_find(const struct unwind_go *go, uint64_t pc, struct go_frame *frame)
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
                               (uint32_t)cfi_fixed(&flags, 1, false), GO_PART_ORDINARY};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (go_frames_name_starts(go, frame->name, parts[i].name, true))
            frame->part = parts[i].part;
    // Neither has switched at its first instruction, nor has the wrapper of the same name.
    if (!offset ||
        (frame->part == GO_PART_SWITCHES && !(frame->flags & GO_FRAME_WRITES_STACK_POINTER))) {
        frame->flags &= ~(uint32_t)GO_FRAME_WRITES_STACK_POINTER;
        frame->part = frame->part >= GO_PART_SWITCHES ? GO_PART_ORDINARY : frame->part;
    }
    return size >= 0 && size % WORD == 0;
}
