// The calling convention: where a function finds its arguments and leaves its result, and what its
// machine code gives away about them. A set of registers has a bit for each DWARF number.
#pragma once

#include "image/image.h"
#include "types/debug_info.h"

// Compilers depart from the ABI in corners.
struct dialect {
    enum compiler compiler;
    unsigned version;
};

// Sets the place of each parameter at the first instruction, and of `result` at the return, from
// their types. `result` is NULL for none. A place that rests on an assumption is marked as guessed.
void convention_place(struct arena *arena, struct dialect dialect, struct value *result,
                      struct value *parameters, size_t count);

// Whether it is a vector, or a record that holds nothing else.
bool convention_is_lone_vector(const struct type *type);

// Where the values of a `...` are: the members of a struct varargs_source (abi/varargs.h), and the
// expressions that find a register through that.
struct varargs_place {
    const struct expr *stack, *integer_count, *float_count, *integer_area, *float_area;
    const struct expr *integer, *floating;
};

// At the first instruction of a function that has this many integers or pointers before its `...`.
struct varargs_place convention_place_varargs(struct arena *arena, size_t integer_count);
// In the va_list that a function has been given as `list`.
struct varargs_place convention_place_va_list(struct arena *arena, const struct expr *list);

// Whether a caller can have put a value where DWARF says it is at the first instruction. If it is
// on the stack, this makes its place a PLACE_STACK.
bool convention_adopt(struct value *value);

// The registers that may carry arguments, and those of them that may carry addresses.
uint64_t convention_argument_registers(void);
uint64_t convention_address_registers(void);

// What the code of `function` does, from `address` on, with the values that are in `registers`.
struct register_use {
    uint64_t read;        // on some path, by the function itself
    uint64_t read_whole;  // those of them whose upper half matters
    uint64_t passed_on;   // still there at a call, or where the path is lost
    uint64_t returned;    // still there at a return
    uint64_t overwritten; // on some path, or by a call
};

struct register_use convention_find_use(struct image *image, const struct function *function,
                                        uint64_t address, uint64_t registers);

// A function that fills a buffer for its result returns that buffer's address. This says what the
// function does with the register in which the address would arrive.
enum buffer_evidence { BUFFER_UNKNOWN, BUFFER_RETURNED, BUFFER_ABSENT };

enum buffer_evidence convention_find_buffer(struct image *image, const struct function *function);

// Those of `registers` that the function or its callees are seen to change. gcc lets a caller keep
// its own value in any other.
uint64_t convention_find_changed(struct image *image, const struct function *function,
                                 uint64_t registers);

// The registers to which the function gives a value just before it returns, and for no use of its
// own.
uint64_t convention_find_set(struct image *image, const struct function *function);
// The same, with those whose instruction may be there for another reason, as a load may.
uint64_t convention_find_left(struct image *image, const struct function *function);
