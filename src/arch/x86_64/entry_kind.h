// What a function's own code, and the functions that it ends by jumping to, do with its frame.
#pragma once

#include "arch/x86_64/code.h"

enum conduct {
    CONDUCT_ORDINARY,       // leaves its return address alone
    CONDUCT_SPECIAL,        // is known not to, as dlopen() and setjmp() are
    CONDUCT_OWN_CONVENTION, // its code uses the stack or a register as no C function would
};

// Whether the file has a PLT of some runtime's own. That finds an entry by reading the call to it.
bool entry_kind_is_read_by_runtime(struct code *code);

enum conduct entry_kind_conduct(struct code *code, const struct function *function);
