// Facts that only the machine code of an image can tell. Addresses are the file's own.
#pragma once

#include "image/address.h"
#include "image/image.h"

// Adds each system call instruction that may make one of the calls in `numbers`. Those that take
// the number from their caller, as syscall(3) does, are among them.
void analysis_find_syscalls(struct image *image, const long *numbers, size_t count,
                            struct addresses *found);

// Adds the functions that the IFUNC resolver at `resolver` can choose. Returns why they can't all
// be known, or NULL.
const char *analysis_find_implementations(struct image *image, uint64_t resolver,
                                          struct addresses *found);

// Why the function is not entered with a return address on top, as a cold part and a program's
// start are not; else NULL.
const char *analysis_refuse_entry(struct image *image, const struct function *function);

enum entry_kind {
    ENTRY_CALL,        // an ordinary function
    ENTRY_KEEP_RETURN, // would notice a shim, which takes its return address and a register
    ENTRY_NO_CALL,     // see analysis_refuse_entry()
};

// Sets `reason` unless the function is ENTRY_CALL.
enum entry_kind analysis_entry_kind(struct image *image, const struct function *function,
                                    const char **reason);

// If the function only loads a word from its first argument, the offset of that; else 0.
uint32_t analysis_getter_offset(struct image *image, uint64_t address);

// Whether the image's own code calls or jumps to the function directly.
bool analysis_is_called_directly(struct image *image, const struct function *function);

// Adds those of `stops` that can be the first of them to run after the instruction at `from`,
// calls aside. Returns false if there may be more, as behind a jump through a table.
bool analysis_reach(struct image *image, uint64_t from, const struct addresses *stops,
                    struct addresses *reached);

// Whether an instruction from `start` up to `end` jumps directly to `target`.
bool analysis_jumps_to(struct image *image, uint64_t start, uint64_t end, uint64_t target);

// Whether an instruction starts at `address`. If not, `before` and `after` are the nearest that do,
// or 0 where the code around it has none.
bool analysis_is_instruction(struct image *image, uint64_t address, uint64_t *before,
                             uint64_t *after);
