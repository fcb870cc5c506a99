// The part of a shim's source that depends on the processor. The fixed assembly is in the arch's
// agent folder.
#pragma once

#include "event/program.h"

// That folder, from the root of the sources, and what keeps a compiler off the vector registers.
extern const char shim_code_folder[], shim_code_flags[];

// Flattens `class` for a shim, and returns its `wide_registers` (abi/shim.h).
uint8_t shim_code_build_program(const struct event_class *class, enum probe_role role,
                                struct strbuf *program);

// What stands for the address of formatted text number `index`, in an EXPR_REGISTER.
unsigned shim_code_text_register(unsigned index);

// Appends the assembly of entry point number `index`.
void shim_code_add_entry_point(struct strbuf *text, size_t index);
