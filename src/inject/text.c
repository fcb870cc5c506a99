#include "inject/text.h"

#include "process/maps_open.h"
#include "process/memory.h"

#include <string.h>
#include <unistd.h>

enum action { ACTION_TOUCH, ACTION_APPLY, ACTION_UNDO };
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

bool text_is_torn(const struct patch_write *write, const uint8_t *now)
{
    size_t head = -write->remote_addr % (uint64_t)getpagesize();
    if (!head || head >= write->size || memcmp(now, write->original, write->size) == 0)
        return false;
    size_t tail = write->size - head;
    return (memcmp(now, write->bytes, head) == 0 &&
            memcmp(now + head, write->original + head, tail) == 0) ||
           (memcmp(now, write->original, head) == 0 &&
            memcmp(now + head, write->bytes + head, tail) == 0);
}

static struct error *change_run(struct code_writer *writer, const struct patch_write *first,
                                size_t count, enum action action, uint8_t *bytes)
{
    size_t size = first[count - 1].remote_addr + first[count - 1].size - first->remote_addr;
    TRY(memory_read(writer->memory_fd, first->remote_addr, bytes, size));
    bool is_changed = false;
    for (const struct patch_write *write = first; write < first + count; write++) {
        uint8_t *place = bytes + (write->remote_addr - first->remote_addr);
        bool is_expected = memcmp(place, action == ACTION_UNDO ? write->bytes : write->original,
                                  write->size) == 0 ||
                           text_is_torn(write, place);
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

void text_touch(const struct target *target, const struct writes *writes)
{
    error_free(change(target, writes->items, writes->count, ACTION_TOUCH));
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

static bool is_mapped(const struct maps *maps, const struct patch_write *write, bool *is_shared)
{
    const struct mapping *first = maps_at(maps, write->remote_addr);
    const struct mapping *last = maps_at(maps, write->remote_addr + write->size - 1);
    *is_shared = first && last && (first->is_shared || last->is_shared);
    return first && last;
}

struct text_census text_take_census(const struct target *target, struct writes *writes)
{
    struct text_census census = {0};
    size_t kept = 0;
    bool is_shared;
    vec_each (write, writes)
        if (is_mapped(&target->maps, write, &is_shared))
            writes->items[kept++] = *write;
    census.is_changed = kept && kept < writes->count;
    writes->count = kept;

    scoped_free uint8_t *bytes = xrealloc(NULL, LONGEST_RUN_BYTES, 1);
    bool is_foreign = false;
    kept = 0;
    for (size_t at = 0, length; at < writes->count; at += length) {
        length = run_length(writes->items + at, writes->count - at);
        const struct patch_write *last = &writes->items[at + length - 1];
        uint64_t start = writes->items[at].remote_addr;
        if (error_discard(memory_read(target->memory_fd, start, bytes,
                                      last->remote_addr + last->size - start)))
            continue;
        for (const struct patch_write *write = writes->items + at; write <= last; write++) {
            const uint8_t *now = bytes + (write->remote_addr - start);
            bool is_whole = memcmp(now, write->bytes, write->size) == 0;
            census.is_changed |= !is_whole;
            is_foreign |= !is_whole && memcmp(now, write->original, write->size) != 0;
            if (!is_whole && !text_is_torn(write, now))
                continue;
            // A byte or two may be the same by chance.
            census.is_present |= write->size >= sizeof(uint32_t);
            census.is_shared |= is_mapped(&target->maps, write, &is_shared) && is_shared;
            writes->items[kept++] = *write;
        }
    }
    // Code that is all as its file has it is that of a library which was loaded anew.
    census.is_changed &= kept || is_foreign;
    writes->count = census.is_present ? kept : 0;
    return census;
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
