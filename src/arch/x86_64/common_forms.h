// Decodes the integer instructions that make up nearly all compiled code, from a table and several
// times as fast as Zydis. instruction_decode() tries it first. A test compares the two on every
// form that the table accepts.
#pragma once

#include "arch/x86_64/instruction.h"

// Returns false for bytes that are anything else or cut short.
bool common_forms_decode(const uint8_t *bytes, size_t size, uint64_t address,
                         struct instruction *instruction);

// The size of such an instruction if it is *plain*: it goes on to the next, has no relative field,
// and is no filler. Else 0. Most are, and whoever follows code needs to know no more of them.
size_t common_forms_plain_size(const uint8_t *bytes, size_t size);
