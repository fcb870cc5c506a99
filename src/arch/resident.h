// The few instructions that stay in a process for good: the gadget, and the thunk with its unwind
// rules.
//
// The thunk sees the return of a call whose exit no probe would. It starts with a run of landings,
// any of which can be put in the place of a return address; the slot's record (abi/records.h) has
// the address that each stands for. So no register and no other word of the stack changes, and the
// rules let an unwinder pass.
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

#include <stdint.h>

// Makes a system call, and then resumes a thread from what registers_divert() left on its stack.
MUST_USE struct error *resident_gadget(struct strbuf *code);

// libgcc tells frames apart by their canonical frame address, which the thunk's shares with its
// callee's, and by whether they are signal frames; so it has to be one. libunwind.so.8 would take
// that at its word.
enum thunk_kind { THUNK_USUAL, THUNK_FOR_LIBUNWIND, THUNK_KINDS };

enum { THUNK_LEAST_LANDINGS = 16, THUNK_MOST_LANDINGS = 128 };

struct thunk {
    struct strbuf code;
    uint32_t plain_return; // from the last landing on: where to go when nothing is to be recorded
    struct strbuf rules[THUNK_KINDS]; // DWARF call frame instructions, for a data alignment of 1
    uint8_t return_column;
};

// For code at `remote_addr`, and a word at `records_addr` that points to the records. The first of
// the `landings` is never used. No size depends on an address.
MUST_USE struct error *thunk_init(struct thunk *thunk, uint32_t landings, uint64_t remote_addr,
                                  uint64_t records_addr);
void thunk_fini(struct thunk *thunk);
#define scoped_thunk __attribute__((cleanup(thunk_fini))) struct thunk
