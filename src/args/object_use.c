#include "args/object_use.h"

enum { MAX_VISITS = 24 };

struct object_use object_use_new(struct values *values, int64_t size, bool is_in_frame)
{
    return (struct object_use){values, xcalloc((size_t)size, sizeof(struct byte_use)), size,
                               .is_in_frame = is_in_frame};
}

void object_use_fini(struct object_use *use)
{
    free(use->bytes);
}

static void add_write(struct byte_use *byte, const struct access *access, uint64_t index,
                      bool has_joins)
{
    uint16_t all = access->size < 16 ? (uint16_t)((1U << access->size) - 1) : UINT16_MAX;
    if (!byte->written_bits) {
        byte->is_zero = access->zero_bytes >> index % 16 & 1;
        byte->is_cleared = !has_joins && (access->zero_bytes & all) == all;
    }
    byte->written_bits |= (uint8_t) ~(index < 8 ? access->kept_bits >> 8 * index : 0);
}

// The code does not show whether a register that is left as it arrived is an argument.
static bool is_meant(const struct object_use *use, const struct access *access)
{
    bool is_as_it_arrived =
        access->value.root == ROOT_REGISTER && rooted_alike(access->place, access->value);
    return access->is_meant ||
           (is_as_it_arrived &&
            debug_info_call_passes(use->values->debug_info, access->address,
                                   access->address + access->call_size, access->value.id));
}

static void add_pass(struct object_use *use, const struct access *access, int64_t at)
{
    if (access->callee && !access->place.is_indexed && use->visits < MAX_VISITS) {
        struct rooted start = access->value;
        start.offset = -at;
        object_use_add_function(use, access->callee, start);
    } else if (at >= 0 || !use->is_in_frame) {
        bool is_handed = is_meant(use, access);
        for (int64_t *tail = is_handed ? &use->handed_tail : &use->passed_tail;
             *tail < use->size && *tail < use->size - at; ++*tail) {
            struct byte_use *byte = &use->bytes[use->size - 1 - *tail];
            byte->is_handed |= is_handed && !byte->written_bits;
            byte->may_change = true;
        }
    }
}

void object_use_add_access(struct object_use *use, const struct access *access, struct rooted start)
{
    int64_t at = access->place.offset - start.offset, end = at + access->size;
    if (!rooted_alike(access->place, start) || at >= use->size || at < -MAX_JUDGED_BYTES ||
        access->kind == ACCESS_ADVANCE || access->kind == ACCESS_CALL)
        return;
    if (access->kind == ACCESS_PASS) {
        add_pass(use, access, at);
        return;
    }
    if (access->kind == ACCESS_RUN && at >= 0)
        use->bytes[at].starts_run = true;
    if (access->kind == ACCESS_RUN && !access->size && !at)
        end = 1;
    for (int64_t i = at > 0 ? at : 0; i < end && i < use->size; i++) {
        struct byte_use *byte = &use->bytes[i];
        if (access->kind == ACCESS_WRITE)
            add_write(byte, access, (uint64_t)(i - at), use->has_joins);
        else if (access->kind == ACCESS_READ)
            byte->is_read |= byte->written_bits != UINT8_MAX;
        else
            byte->is_handed = byte->may_change = true;
    }
}

void object_use_add_function(struct object_use *use, const struct function *function,
                             struct rooted start)
{
    use->visits++;
    struct accesses accesses = call_graph_accesses(use->values, function);
    use->has_joins |= accesses.join_count;
    for (const struct access *access = accesses.items;
         access < accesses.items + accesses.count && use->handed_tail < use->size; access++)
        if (rooted_alike(access->place, start))
            object_use_add_access(use, access, start);
}
