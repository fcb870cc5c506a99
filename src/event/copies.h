// Restates a program's filter and fields as a list of copies (abi/program.h), where they are plain
// enough. The agent runs such a list with no interpreter.
#pragma once

#include "abi/program.h"
#include "base/vec.h"

#include <stdbool.h>

struct copies {
    VEC_OF(struct program_copy);
};

// The references of `program` count from `bytes`. Says whether the list does all that it does.
bool copies_list(const char *bytes, const struct program *program, struct copies *copies);
