// What `graft shim` generates for one library, and the code in shim/runtime/ works from.
#pragma once

#include "abi/agent.h"
#include "abi/program.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    SHIM_MAX_COPIES = 16,
    SHIM_MAX_FORMATS = 16, // in one event
    SHIM_TEXT_MISSING = 2, // in place of a formatter's text; no address is this low
    SHIM_TEXT_WILD = 1,    // likewise: the object can't be read
    SHIM_TEXTS_AT = 128,   // where in hit.registers the address of each text is
};

// Writes `object` as text and a NUL, cut to `size` bytes in all. Says whether it could.
typedef bool shim_formatter(const void *object, char *text, size_t size);

struct shim_format {
    shim_formatter *run;
    // One checked field: the object's address if `is_by_address`, else its bytes.
    const struct program *operand;
    uint32_t object_bytes, text_bytes;
    bool is_by_address;
    // The code of the type's constructors and destructors that can run without passing the shim, up
    // to an empty range; or NULL.
    const struct range *unseen;
};

// The low bytes of a register.
struct shim_copy {
    uint16_t offset, size;
};

// The samples of one event, and its record in the catalog.
struct shim_cost {
    size_t digits_at; // from the plan's `costs_at`
    struct cost_mean mean;
};

struct shim_event {
    const struct program *program;
    uint32_t id;
    bool is_plain; // it has no filter, and `copies` are the whole payload
    uint8_t format_count;
    uint8_t wide_registers; // those that it reads, in the terms of cpu_save_wide()
    const struct shim_format *formats;
    struct shim_cost *cost;                       // NULL if `graft_shim_plain_cost` serves
    struct shim_copy copies[SHIM_MAX_COPIES + 1]; // up to one of no size
};

enum shim_hook {
    HOOK_NONE,
    // Functions of the C library that every shim watches.
    HOOK_DLCLOSE,
    HOOK_DLSYM,
    HOOK_PRCTL,
    HOOK_SYSCALL,
    // Those that can take memory away, and have the arguments of their system calls.
    HOOK_MMAP,
    HOOK_MUNMAP,
    HOOK_MREMAP,
    HOOK_REMAP_FILE_PAGES,
    HOOK_MPROTECT,
    HOOK_PKEY_MPROTECT,
    HOOK_MADVISE,
    HOOK_PROCESS_MADVISE,
    HOOK_SHMAT,
    HOOK_SHMDT,
    // Those of the C++ runtime, which a shim with formatters watches.
    HOOK_GUARD_ACQUIRE,
    HOOK_GUARD_RELEASE,
    HOOK_GUARD_ABORT,
    HOOK_CATCH,
    HOOK_COUNT,
    HOOK_FIRST_MEMORY = HOOK_MMAP,
    HOOK_FIRST_CXX = HOOK_GUARD_ACQUIRE,
};

// The `span_bytes` of pthread_once(): all memory, if it has yet to run its function.
#define SHIM_SPAN_ONCE UINT32_MAX

enum { SHIM_QUICK_REGISTERS = 6 };

// A plain event that the processor's own code can write: it has a compact header, and its payload
// is the low bytes of some argument or result registers, in their order. All zero for any other.
union shim_quick_event {
    struct {
        uint16_t id;
        uint8_t ends[SHIM_QUICK_REGISTERS]; // the size of the event, up to and with each register
    };
    uint64_t word;
};

// One symbol that the shim defines.
struct shim_function {
    // Where calls go, once that is certain never to change. One of the two is set then.
    uint64_t traced_target, untraced_target;
    union shim_quick_event quick_entry, quick_return; // set after `traced_target`
    const struct shim_event *on_entry;                // NULL if it is only forwarded
    const struct shim_event *on_return;               // NULL if the return is left alone
    const char *symbol, *version;                     // `version` may be NULL
    uint64_t slower_than_ns;
    uint32_t span_bytes; // at its first argument, which are unfinished while it runs
    uint8_t hook;
    bool is_old_version;
    bool is_quick_settled;
};
_Static_assert(sizeof(struct shim_function) == 80, "the entry points count on it");

// A file that every trace starts with, but for 16 hex digits: the clock's offset.
struct shim_file {
    const char *text;
    size_t size, digits_at;
};

struct shim_plan {
    const char *library, *library_file; // its soname or name, and that of the file behind links
    size_t function_count;
    struct shim_file metadata, catalog;
    size_t costs_at; // the rest of the catalog is costs, which change as the program runs
    // The library's variables that formatters use, ending in `&graft_shim_plan`. One that is NULL
    // was not there when the shim was loaded.
    const void *const *borrowed;
};

extern const struct shim_plan graft_shim_plan;
extern struct shim_function graft_shim_functions[];
extern struct shim_cost graft_shim_plain_cost;
