// A private copy of a file, at one address, whose bytes never change. It holds no mapping of the
// file, nor a descriptor unless asked to, so the file may be overwritten, cut or deleted at any
// moment.
//
// A small file is copied at once. A large one is copied in blocks, each when it is first touched:
// the address range starts out inaccessible, and a handler of SIGSEGV opens the file again, checks
// that it has not changed, and reads the block. libelf and libdw want whole sections in memory, so
// nothing but a page fault tells which parts they use. Three rules follow:
//
// - If the file has changed or gone, blocks that were not copied in time read as zeros, and the
//   snapshot is *stale*. Ask snapshot_is_stale() after reading and before using the result.
// - One thread at a time reads a snapshot at will, and that thread must not block SIGSEGV.
// - Other threads, and system calls, may be given only bytes that have been loaded or read.
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <signal.h>
#include <stdint.h>

// Files up to this size are copied at once.
enum { SNAPSHOT_SMALL_BYTES = 256 << 10 };

// Where a file can be opened again.
struct file_location {
    uint64_t root; // see base/saved_root.h
    const char *path;
    struct strings aliases; // in graft's own root, such as links in /proc
};

struct snapshot;

// `fd` is a regular file, and stays the caller's. One that is not at `location` is copied whole.
MUST_USE struct error *snapshot_new(int fd, const char *name, const struct file_location *location,
                                    struct snapshot **snapshot);
void snapshot_free(struct snapshot *snapshot);
DEFINE_SCOPED(snapshot)

uint8_t *snapshot_bytes(const struct snapshot *snapshot, size_t *size);

// Copies a range now. Returns whether all of it has the file's bytes.
bool snapshot_load(struct snapshot *snapshot, uint64_t offset, uint64_t size);
// Copies a text that may lie in a snapshot, for a pointer that is kept and read later. Returns it.
const char *snapshot_load_text(const char *text);
bool snapshot_is_stale(const struct snapshot *snapshot);
void snapshot_set_aliases(struct snapshot *snapshot, const struct strings *aliases);
// For a short spell of many reads: the file stays open between blocks, until this is turned off.
// Each block is still checked against the file's stamp.
void snapshot_keep_open(struct snapshot *snapshot, bool keeps_open);

// Frees the blocks that lie within a range. They are copied again when they are next touched, but
// only from a file whose stamp is the same, since there is no longer anything to compare with.
void snapshot_unload(struct snapshot *snapshot, uint64_t offset, uint64_t size);

// The owner may write to one range. Comparisons go on using what the file had there.
void snapshot_allow_writes(struct snapshot *snapshot, uint64_t offset, uint64_t size);

// Whether `bytes` equal the file's at `offset`, as far as those have been copied.
bool snapshot_agrees(struct snapshot *snapshot, uint64_t offset, const void *bytes, size_t size);

// Whether the snapshot can stand for the file `fd` as that is now, judging by content. If so, the
// missing blocks will come from that state of it. Only a complete one can stand for another inode.
bool snapshot_revalidate(struct snapshot *snapshot, int fd);

// Whether it is surely of the file with that stamp. Only for a large one does a stamp prove that.
struct file_stamp;
bool snapshot_has_stamp(struct snapshot *snapshot, const struct file_stamp *stamp);
// Whether the stamps prove that both have the same bytes.
bool snapshot_is_twin(struct snapshot *snapshot, struct snapshot *other);
