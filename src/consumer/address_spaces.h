// Which objects each process has had loaded, where and when. Events reach the consumer late, so an
// address means what it meant at the time of its event.
//
// The session tells of each process that it enters or sees load a library, with a *load map*. It
// never meets the child of a fork. So it leaves the map's number in the process (struct load_state
// in abi/agent.h), and each thread of a child brings that along in its thread buffer.
#pragma once

#include "base/map.h"
#include "consumer/symbol_index.h"
#include "event/stream.h"

enum {
    POOL_MAX_LOAD_MAPS = 1024,   // that the children of forks can inherit
    SPACE_MAX_UNLOADED = 1024,   // objects that a process has had
    SPACES_ENDED_AT_LEAST = 256, // that are remembered before any is forgotten
};

struct loaded_object {
    struct symbol_index *symbols;
    uint64_t bias;
};

// The executable comes first.
struct load_map {
    VEC_OF(struct loaded_object);
};

// What the session has seen in a process. The times are the agent's ticks.
struct load_change {
    int32_t pid;
    struct load_map map;
    uint32_t number; // of the map, or 0 if children can't inherit it
    uint64_t pool_inode;
    uint64_t ticks;
    uint64_t unload_ticks; // when the objects began to go that the map no longer has
};

// One object's time in a process.
struct residence {
    uint64_t start, end; // in the process
    struct loaded_object object;
    uint64_t from_ns, until_ns; // the latter is UINT64_MAX while it lasts
    bool is_executable;
    bool is_told; // the sink knows of it, and so must hear of its end
};

struct address_space {
    VEC_OF(struct residence);
    int32_t pid;
    uint64_t version;    // unique among all spaces; it changes whenever the residences do
    uint64_t settled_ns; // no residence begins or ends after this
    uint64_t first_change_ns, first_unload_ns; // of the first load_change, or 0
    uint32_t inherited_map; // its number, while the residences are as that has them
    bool has_ended;
};

// A zeroed one is empty.
struct address_spaces {
    struct map by_pid;
    struct map load_maps; // by number
    uint64_t last_version;
    size_t count_at_last_purge;
    vec(struct object_mapping) ended; // told residences; the owner passes these on to the sink
};

void address_spaces_fini(struct address_spaces *spaces);

// Takes the change's map. The times are the change's, converted.
void address_spaces_change(struct address_spaces *spaces, struct load_change *change,
                           uint64_t time_ns, uint64_t unload_ns);
// A thread that began after `since_ns` has brought the number of the map that its process was
// forked with.
void address_spaces_inherit(struct address_spaces *spaces, int32_t pid, uint32_t number,
                            uint64_t since_ns);
// The process may have unloaded libraries unseen, after `since_ns`.
void address_spaces_doubt(struct address_spaces *spaces, int32_t pid, uint64_t since_ns);

void address_spaces_forget_pool(struct address_spaces *spaces, uint64_t pool_inode);
bool address_spaces_are_many(const struct address_spaces *spaces);
// Forgets the processes that had ended at the last purge already. `unread` has the pids whose
// events may be still to come.
void address_spaces_purge(struct address_spaces *spaces, const struct map *unread, uint64_t now_ns);
// Ends every residence, as the session does.
void address_spaces_end(struct address_spaces *spaces, uint64_t now_ns);

struct object_mapping address_space_describe(const struct address_space *space,
                                             const struct residence *residence);
