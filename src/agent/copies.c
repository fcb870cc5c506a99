#include "agent/copies.h"

#include "agent/backtrace.h"
#include "agent/backtrace_memo.h"
#include "agent/fetch.h"
#include "agent/heap.h"

static uint64_t load_word(const void *bytes)
{
    uint64_t word;
    __builtin_memcpy(&word, bytes, sizeof word);
    return word;
}

static __attribute__((noinline)) long read_direct(const struct fetch *fetch, uint8_t *to,
                                                  uint64_t from, uint32_t size, bool is_text)
{
    uint64_t end = fetch_safe_end(fetch, from);
    uint32_t safe = end ? (uint32_t)runtime_min(end - from, size) : 0;
    uint32_t length = safe;
    if (is_text)
        length = fetch_copy_text(to, (const uint8_t *)from, safe);
    else
        runtime_copy(to, (const void *)from, safe);
    return length == safe && safe < size ? HEAP_MISS : (long)length;
}

// As heap_copy(), from any memory that needs no system call.
static inline long read_memory(const struct fetch *fetch, uint8_t *to, uint64_t from, uint32_t size,
                               bool is_text)
{
    return heap_has_tag(fetch->agent, fetch->thread_buffer, from)
               ? heap_copy(fetch->agent, to, from, size, is_text)
               : read_direct(fetch, to, from, size, is_text);
}

// The functions that store return the end of what they have stored, or NULL.
static inline uint8_t *store_text(const struct fetch *fetch, uint8_t *at, uint64_t address,
                                  uint32_t most)
{
    at[0] = address ? VALUE_OK : VALUE_NULL;
    at[1] = 0;
    long length = address ? read_memory(fetch, at + 1, address, most, true) : 0;
    return length == HEAP_MISS || length == most ? NULL : at + length + 2;
}

// `at` holds the object's pointer to its virtual table.
static inline uint8_t *store_class(const struct program *program, const struct program_copy *part,
                                   uint8_t *at)
{
    if (load_word(at) != program_first_class(program, part))
        return NULL;
    at[0] = VALUE_OK;
    at[1] = 0;
    return at + 2;
}

static inline uint8_t *store_object(const struct fetch *fetch, const struct program *program,
                                    uint8_t *at, uint64_t address,
                                    const struct program_copy *pointer)
{
    *at = address ? VALUE_OK : VALUE_NULL;
    __builtin_memcpy(at + 1, &address, sizeof address);
    at += 1 + sizeof address;
    if ((int64_t)address < 0) // the address of a part might wrap around
        return NULL;
    for (uint32_t i = 1; address && at && i <= pointer->count; i++) {
        const struct program_copy *part = pointer + i;
        uint32_t size = part->kind == COPY_PART ? part->count : sizeof address;
        if (read_memory(fetch, at, address + (uint64_t)part->offset, size, false) == HEAP_MISS)
            return NULL;
        at = part->kind == COPY_PART         ? at + size
             : part->kind == COPY_PART_CLASS ? store_class(program, part, at)
                                             : store_text(fetch, at, load_word(at), part->count);
    }
    return at;
}

// Returns 0 if the filter passes. `scratch` is for the start of the text.
static inline int apply_filter(const struct fetch *fetch, uint8_t *scratch, uint64_t address,
                               const struct program_copy *filter)
{
    long length = read_memory(fetch, scratch, address, filter->count, true);
    if (length == HEAP_MISS)
        return COPIES_FAILED;
    // A shorter text differs at its NUL, whatever follows that in `scratch`.
    uint64_t difference = 0;
    uint32_t at = 0;
    const uint8_t *wanted = (const uint8_t *)(filter + 1);
    for (; at + sizeof difference < filter->count; at += sizeof difference)
        difference |= load_word(scratch + at) ^ load_word(wanted + at);
    difference |= (load_word(scratch + at) ^ load_word(wanted + at))
                  << 8 * (at + sizeof difference - filter->count);
    return (difference == 0) == (filter->kind == COPY_IF_TEXT) ? 0 : COPIES_REJECTED;
}

static uint8_t *store_backtrace(const struct fetch *fetch, const struct program *program,
                                const struct hit *hit, uint8_t *at, program_ref layout_ref)
{
    const struct program_layout *layout = (const void *)((const char *)program + layout_ref);
    const struct program_expr *pc = (const void *)((const char *)program + layout->address);
    if (layout->count == CALLER_PLACES)
        return layout->size ? backtrace_store_return(fetch, hit, at) : NULL;
    return backtrace_memo_repeat(fetch, program, hit, pc->value, at, layout->count);
}

int copies_store(struct agent *agent, struct thread_buffer *thread_buffer,
                 const struct program *program, const struct hit *hit, uint8_t *payload)
{
    struct fetch fetch = {
        .agent = agent, .thread_buffer = thread_buffer, .stack_pointer = hit->frame};
    const struct program_copy *copy = (const void *)((const char *)program + program->copies);
    if (program->filter) {
        int verdict = apply_filter(&fetch, payload, load_word(hit->registers + copy->offset), copy);
        if (verdict)
            return verdict;
        copy += 1 + (copy->count + sizeof *copy - 1) / sizeof *copy;
    }
    uint8_t *at = payload;
    for (; copy->size; copy++) {
        uint64_t value = load_word(hit->registers + copy->offset);
        if (copy->kind == COPY_REGISTER) {
            __builtin_memcpy(at, &value, sizeof value);
            at += copy->size;
            continue;
        }
        if (copy->kind == COPY_TEXT) {
            at = store_text(&fetch, at, value, copy->count);
        } else if (copy->kind == COPY_BACKTRACE) {
            at = store_backtrace(&fetch, program, hit, at, copy->count);
        } else {
            at = store_object(&fetch, program, at, value, copy);
            copy += copy->count;
        }
        if (!at)
            return COPIES_FAILED;
    }
    return (int)(at - payload);
}
