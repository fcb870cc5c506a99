// What graft adds to a process's private copy of the vDSO: the resident code (arch/resident.h), and
// a note of where its session is.
//
// The vDSO is the one object that every process has, that every unwinder and debugger already
// knows, and that they all read from memory. So adding the thunk's unwind rules to it takes no
// library, no dlopen and no change to the environment, and no file's code stays altered after a
// detach.
#pragma once

#include "arch/resident.h"
#include "process/code_writer.h"
#include "process/maps.h"

// What a later graft, or this one in a forked child, needs to find.
struct vdso_note {
    uint64_t magic;
    uint64_t records; // struct records, or 0
    uint64_t agent;   // of the newest session, or 0
};

// Addresses in the process.
struct vdso {
    uint64_t gadget;
    uint64_t code_start, code_end; // of the thunk; empty if the vDSO has no room for one
    uint64_t plain_return;
    uint32_t landings;
    uint64_t clock_gettime; // the vDSO's own, or 0
    uint64_t table;         // its .eh_frame_hdr
    uint64_t note_addr;
    struct vdso_note note;
    uint64_t first_release_agent; // of that release's last session, whose ledger differs; or 0
};

static inline bool vdso_is_in_thunk(const struct vdso *vdso, uint64_t pc)
{
    return pc >= vdso->code_start && pc < vdso->code_end;
}

// If graft has never been in the process, `note.magic` is 0.
MUST_USE struct error *vdso_read(int memory_fd, const struct maps *maps, struct vdso *vdso);
// The same, but it first extends a vDSO that has nothing of graft's.
MUST_USE struct error *vdso_make(struct code_writer *writer, const struct maps *maps,
                                 struct vdso *vdso);
MUST_USE struct error *vdso_store_note(struct code_writer *writer, const struct vdso *vdso);
// Has unwinders find those of the thunk's rules.
MUST_USE struct error *vdso_choose_rules(struct code_writer *writer, const struct vdso *vdso,
                                         enum thunk_kind kind);
