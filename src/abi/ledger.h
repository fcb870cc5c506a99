// All that graft has done to a process, kept inside it (inject/target.h). The tracer writes it, and
// the agent reads it to learn where the probes are.
#pragma once

#include "abi/agent.h"

enum { LEDGER_MAX_ARENAS = 128, LEDGER_MAX_BATCHES = 4096 };

// Executable memory of graft's. The first one starts with the agent.
struct arena_record {
    uint64_t remote_addr, size, used;
};
_Static_assert(sizeof(struct arena_record) == 24, "shared layout");

// The agent's view of a struct patch_write.
struct ledger_write {
    uint64_t address;
    uint8_t bytes[8], original[8];
    uint8_t size, unused[7];
};
_Static_assert(sizeof(struct ledger_write) == 32, "shared layout");

// The probes of one object at one address. Its part of an arena holds the writes, the addresses of
// the semaphores, the stubs and the moved code.
struct patch_batch {
    uint64_t object_key, bias;
    uint64_t writes_addr, code_addr, end_addr;
    struct range patched; // from the first function with a write to the last
    uint64_t inode;       // of the mapping that they were written to
    uint32_t write_count, semaphore_count;
    uint32_t is_live; // set before the first write and cleared after the last undo
    uint32_t has_only_hooks;
};
_Static_assert(sizeof(struct patch_batch) == 80, "shared layout");

struct ledger_head {
    uint64_t previous; // the agent of an ended session whose memory is still there, or 0
    uint64_t agent_bytes;
    uint64_t pool_inode, pool_addr, pool_bytes;
    uint64_t owner_start_time, owner_pid_namespace;
    int32_t owner_pid;
    uint32_t has_loaded; // the objects that the program started with have been seen
    uint32_t is_ended;
    // The program has changed or moved patched code. It may have kept a copy of a jump, so the
    // arenas must stay for good.
    uint32_t is_rewritten;
    uint32_t arena_count, batch_count;
    struct arena_record arenas[LEDGER_MAX_ARENAS];
};
_Static_assert(sizeof(struct ledger_head) == 80 + LEDGER_MAX_ARENAS * 24, "shared layout");

// It lies at LEDGER_OFFSET from the agent's state.
struct ledger {
    struct ledger_head head;
    struct patch_batch batches[LEDGER_MAX_BATCHES];
};

enum { LEDGER_OFFSET = 36864 };
_Static_assert(sizeof(struct agent) <= LEDGER_OFFSET, "they share a mapping");
