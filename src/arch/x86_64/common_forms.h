// Decodes the integer instructions that make up nearly all compiled code, from a table and several
// times as fast as Zydis. A test compares the two on every form that the table accepts.
#pragma once

#include "arch/x86_64/instruction.h"

// Returns false, and leaves `instruction` alone, for bytes that are anything else or cut short.
bool common_forms_decode(const uint8_t *bytes, size_t size, uint64_t address,
                         struct instruction *instruction);
