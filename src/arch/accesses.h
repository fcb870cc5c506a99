// What a function does with memory that it can name: its own frame, what its arguments point to,
// and what it allocates.
//
// Each instruction is looked at once, on the first path that leads to it. So the accesses form a
// tree, each is one that the function can really make, and some may be missing.
#pragma once

#include "base/map.h"
#include "event/expr.h"
#include "image/image.h"

enum __attribute__((packed)) root_kind {
    ROOT_UNKNOWN,
    ROOT_REGISTER,   // what arrived in the DWARF register `id`
    ROOT_STACK_WORD, // what arrived `id` bytes above the stack pointer
    ROOT_FRAME,      // the stack pointer: at the entry for `id` 0, else after it was realigned
    ROOT_HEAP,       // what one call of an allocator returned
};

// A value, as its distance from one that the function started with.
struct rooted {
    enum root_kind root;
    bool is_indexed; // something unknown was added as well
    uint32_t id;
    int64_t offset;
};

static inline bool rooted_alike(struct rooted a, struct rooted b)
{
    return a.root == b.root && a.id == b.id;
}

enum access_kind {
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_RUN, // of elements that start at the place, by an index, a loop or strlen() and its kin
    ACCESS_ADVANCE, // of a pointer, outside any loop
    ACCESS_PASS,    // the place's address is where the next call would find an argument
    ACCESS_CALL,    // or a tail call. The place is the callee's stack pointer
};

enum { NO_ACCESS = -1 };

struct access {
    enum access_kind kind;
    int32_t previous; // on its path
    uint64_t address; // of the instruction
    struct rooted place;
    uint32_t size;
    uint16_t zero_bytes;     // WRITE: a bit for each byte that is known to be 0, repeating after 16
    uint8_t call_size;       // PASS: of the instruction
    bool is_meant;           // PASS: it was put there for this call, and is not just left over
    uint64_t kept_bits;      // WRITE: those of the first 64 that it puts back as they were
    struct rooted value;     // WRITE: what is stored. PASS: the root that it is to the callee
    struct rooted source;    // WRITE: where that was loaded from
    uint64_t set_registers;  // CALL: those that were just given a value, and for nothing else
    uint64_t zero_registers; // CALL: those that hold 0
    const struct function *callee; // PASS, CALL: NULL unless it is one of this image
};

// A path that ends with the access `from` has run into another, somewhere after `onto`.
struct access_join {
    int32_t from, onto;
};

struct accesses {
    const struct access *items; // each after its previous one, depth first
    size_t count;
    const struct access_join *joins;
    size_t join_count;
};

// `callees` starts empty, and remembers what has been found out about the image's functions.
struct accesses accesses_find(struct image *image, const struct function *function,
                              struct arena *arena, struct map *callees);

// The root that a callee knows an argument by. `word` is a register, or a load from the stack.
struct rooted accesses_root_of(const struct expr *word);
// The reverse: the 8 bytes at `from` of an argument. NULL for any other value.
const struct expr *accesses_argument_bits(struct arena *arena, struct rooted value, uint32_t from);
// Where in the frame `place` is, which holds at the instruction at `address`.
struct rooted accesses_frame_slot(struct image *image, uint64_t address, const struct expr *place);
