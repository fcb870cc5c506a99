// One process, opened for a piece of work.
//
// All that graft has done to a process is written in a ledger inside that process. So a fork copies
// it along with the changes themselves, graft keeps no state for each process, and a graft that
// comes later can undo what a killed one left behind.
#pragma once

#include "abi/ledger.h"
#include "arch/patch.h"
#include "inject/vdso.h"
#include "process/tracee.h"

struct target {
    pid_t pid, tid; // the thread through which it is seen
    int memory_fd;
    struct maps maps;
    struct vdso vdso;
    uint64_t agent; // of the session whose ledger this is, or 0
    struct ledger_head ledger;
    vec(struct patch_batch) batches;
};

// Loads the newest session's ledger, if there is one. A process that has unmapped its vDSO may have
// a ledger and no gadget, and then can't run remote calls.
MUST_USE struct error *target_open(pid_t pid, pid_t tid, struct target **target);
void target_free(struct target *target);
DEFINE_SCOPED(target)

MUST_USE struct error *target_check_vdso(const struct target *target);

// Stops the thread through which it is seen.
MUST_USE struct error *target_hold_thread(const struct target *target, struct tracee *tracee);

MUST_USE struct error *target_read_ledger(const struct target *target, uint64_t agent,
                                          struct ledger_head *head);
MUST_USE struct error *target_store_ledger(struct target *target);

struct code_writer target_code_writer(const struct target *target);
MUST_USE struct error *target_write_code(const struct target *target, uint64_t remote_addr,
                                         const void *bytes, size_t size);

// Whether the agent was told that the program is in Go.
bool target_is_go(const struct target *target);

bool target_is_in_arenas(const struct ledger_head *head, uint64_t remote_addr);

// Sets a member of the process's `struct agent`.
#define target_set(target, member, value)                                                          \
    memory_write((target)->memory_fd, (target)->agent + offsetof(struct agent, member),            \
                 &(__typeof__(((struct agent *)0)->member)){value},                                \
                 sizeof(((struct agent *)0)->member))

// Leaves `maps` empty if they can't be read.
void target_read_maps(pid_t pid, struct maps *maps);
bool target_is_pool(const struct mapping *mapping, uint64_t pool_inode);
// Whether the process has the pool of that inode mapped.
bool target_maps_pool(pid_t pid, uint64_t pool_inode);
