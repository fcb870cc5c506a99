#include "tracer/text.h"

#include "process/memory.h"

#include <string.h>
#include <unistd.h>

enum action { ACTION_CHECK, ACTION_TOUCH, ACTION_APPLY, ACTION_UNDO };
enum { LONGEST_RUN_BYTES = 256 * 1024 };
_Static_assert(PATCH_MAX_WRITE <= sizeof(uint64_t), "a code writer lands only so much whole");

// The writes from `first` on that lie in one phase and in neighbouring pages.
static size_t run_length(const struct patch_write *first, size_t left)
{
    uint64_t page = (uint64_t)getpagesize();
    size_t count = 1;
    while (count < left && first[count].phase == first->phase &&
           first[count].remote_addr >= first[count - 1].remote_addr + first[count - 1].size &&
           first[count].remote_addr / page - first[count - 1].remote_addr / page <= 1 &&
           first[count].remote_addr - first->remote_addr < LONGEST_RUN_BYTES - PATCH_MAX_WRITE)
        count++;
    return count;
}

static struct error *store_run(struct code_writer *writer, const struct patch_write *first,
                               size_t count, const uint8_t *bytes, size_t size)
{
    bool is_written;
    TRY(code_writer_write_at_once(writer, first->remote_addr, bytes, size, &is_written));
    // Word by word, graft might die with half of a jump written.
    for (const struct patch_write *write = first; !is_written && write < first + count; write++)
        TRY(code_writer_write(writer, write->remote_addr,
                              bytes + (write->remote_addr - first->remote_addr), write->size));
    return NULL;
}

static struct error *change_run(struct code_writer *writer, const struct patch_write *first,
                                size_t count, enum action action, uint8_t *bytes)
{
    size_t size = first[count - 1].remote_addr + first[count - 1].size - first->remote_addr;
    TRY(memory_read(writer->memory_fd, first->remote_addr, bytes, size));
    bool is_changed = false;
    for (const struct patch_write *write = first; write < first + count; write++) {
        uint8_t *place = bytes + (write->remote_addr - first->remote_addr);
        bool is_expected =
            memcmp(place, action == ACTION_UNDO ? write->bytes : write->original, write->size) == 0;
        if (!is_expected && action != ACTION_UNDO)
            return error_new("its code is not that of its file, as if a debugger or another tracer "
                             "had changed it");
        if (is_expected && action >= ACTION_APPLY) {
            memcpy(place, action == ACTION_UNDO ? write->original : write->bytes, write->size);
            is_changed = true;
        }
    }
    // A touch is not worth stopping a thread for, where the kernel asks for that.
    if (action == ACTION_TOUCH)
        return memory_write(writer->memory_fd, first->remote_addr, bytes, size);
    return is_changed ? store_run(writer, first, count, bytes, size) : NULL;
}

static struct error *change(const struct target *target, const struct patch_write *writes,
                            size_t count, enum action action)
{
    scoped_code_writer writer = target_code_writer(target);
    scoped_free uint8_t *bytes = xrealloc(NULL, LONGEST_RUN_BYTES, 1);
    for (size_t at = 0, length; at < count; at += length) {
        length = run_length(writes + at, count - at);
        TRY(change_run(&writer, writes + at, length, action, bytes));
    }
    return NULL;
}

struct error *text_check(const struct target *target, const struct writes *writes, bool touches)
{
    return change(target, writes->items, writes->count, touches ? ACTION_TOUCH : ACTION_CHECK);
}

struct error *text_apply(const struct target *target, const struct writes *writes)
{
    return change(target, writes->items, writes->count, ACTION_APPLY);
}

struct error *text_undo(const struct target *target, const struct writes *writes)
{
    for (size_t end = writes->count, start; end; end = start) {
        for (start = end - 1;
             start && writes->items[start - 1].phase == writes->items[start].phase;)
            start--;
        TRY(change(target, writes->items + start, end - start, ACTION_UNDO));
    }
    return NULL;
}

bool text_equals_file(const struct target *target, const struct mapping *mapping, uint64_t start,
                      uint64_t end)
{
    scoped_fd fd = -1;
    if (error_discard(maps_open(&target->maps, mapping, &fd)))
        return false;
    scoped_free uint8_t *in_memory = xrealloc(NULL, LONGEST_RUN_BYTES, 1);
    scoped_free uint8_t *in_file = xrealloc(NULL, LONGEST_RUN_BYTES, 1);
    for (size_t size; start < end; start += size) {
        size = end - start < LONGEST_RUN_BYTES ? end - start : LONGEST_RUN_BYTES;
        memset(in_file, 0, size); // the last page may reach beyond the file
        if (pread(fd, in_file, size, (off_t)(mapping->file_offset + start - mapping->address)) <
                0 ||
            error_discard(memory_read(target->memory_fd, start, in_memory, size)) ||
            memcmp(in_file, in_memory, size) != 0)
            return false;
    }
    return true;
}
