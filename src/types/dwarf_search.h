// Searches all of an image's DWARF for code that its symbols do not lead to: the functions of a
// source file, and inlined copies. Every unit is read. The `debug_info` owns the results.
#pragma once

#include "image/address.h"
#include "types/debug_info.h"

// `path` is as the compiler saw it, after the folder in which that ran.
typedef bool source_test(const char *path, const void *context);

// Adds the entries of the functions that are defined in a file that passes `test`. Returns whether
// the image was built from such a file at all.
bool debug_info_find_in_source(struct debug_info *info, source_test *test, const void *context,
                               struct addresses *entries);

// Adds the symbols of those to which a linker has left no code of their own.
void debug_info_list_discarded(struct debug_info *info, source_test *test, const void *context,
                               struct strings *names);

struct code_span {
    uint64_t start, end;
};

struct inlined_copy {
    struct viewpoint entry;
    const struct code_span *spans; // of its code
    size_t span_count;
    const struct inlined_copy *next; // of the same function
};

// A function that several units have inlined is listed once for each.
struct inlined_function {
    const char *name; // its mangled symbol if DWARF has that, else its qualified name
    const struct inlined_copy *copies;
};

const struct inlined_function *const *debug_info_list_inlined(struct debug_info *info,
                                                              size_t *count);
bool debug_info_is_inlined_from(const struct inlined_function *function, source_test *test,
                                const void *context);

// The parameters of a copy, and where they are as it starts. NULL if their types are not known.
const struct described_function *debug_info_describe_copy(struct debug_info *info,
                                                          const struct inlined_copy *copy);
