// What the agent remembers to make backtraces quick, and how a raw event repeats an earlier one.
//
// The memory is the process's own, and is mapped once a probe records backtraces. Zeroed, it is
// empty. A walk that has none gives the same result.
#pragma once

#include "abi/agent.h"

enum {
    BACKTRACE_MAX_FRAMES = 64,
    UNWIND_CACHE_SETS = 8192, // and so many bytes has a block of code
    UNWIND_CACHE_HINTS = 2048,
    MEMO_SET_BITS = 6,
    MEMO_WAYS = 4,
    MEMO_MAX_WORDS = 2 * BACKTRACE_MAX_FRAMES,
};

// The unwind rules of instructions (agent/frame_rule.h). Each block of code has a *key*, which is
// its number plus its object's key bias. An object gets keys that none has had before in the
// process, so the rules of one that is unloaded are never found again. No key is 0.
struct unwind_cache {
    uint64_t last_key; // the tracer raises it after each change of the objects
    uint64_t unused[7];
    uint64_t key_biases[AGENT_MAX_OBJECTS]; // for each of the agent's `objects`
    uint16_t hints[UNWIND_CACHE_HINTS];     // by page of code: where its object may be among all
    uint64_t rules[UNWIND_CACHE_SETS][2];
};
_Static_assert(sizeof(struct unwind_cache) == 139328, "shared layout");

// All that one walk has depended on. While these are the same, so is its result.
struct walk_inputs {
    uint64_t frame_pointer; // at the hit
    uint32_t uses_frame_pointer;
    uint32_t count; // of the words of the stack; above MEMO_MAX_WORDS if they are not all it took
    uint32_t offsets[MEMO_MAX_WORDS]; // from the stack pointer
    uint64_t words[MEMO_MAX_WORDS];
};

// A backtrace that lies in a sub-buffer (agent/backtrace_memo.h).
struct backtrace_memo {
    uint32_t version;          // odd while a thread writes the rest
    uint32_t owner;            // the thread buffer's `memo_owner`
    uint32_t sequence, offset; // of the sub-buffer, and of the backtrace among all sub-buffers
    uint64_t pc, stack_pointer;
    uint64_t epoch; // changes with the objects
    uint16_t most, count;
    uint32_t unused;
    struct walk_inputs inputs;
};
_Static_assert(sizeof(struct backtrace_memo) == 1600, "shared layout");

struct backtrace_memory {
    struct unwind_cache cache;
    uint32_t last_owner, unused;
    struct backtrace_memo memos[1 << MEMO_SET_BITS][MEMO_WAYS];
};

// The state of a backtrace that is the same as an earlier one of its sub-buffer. In the place of
// its count is how many bytes before it that one starts. Only a program with
// PROGRAM_REPEATS_BACKTRACE writes it, and no trace has it.
enum { BACKTRACE_REPEATED = 0xfe };

enum { BACKTRACE_HEAD_BYTES = 1 + sizeof(uint32_t) }; // the state and the count
