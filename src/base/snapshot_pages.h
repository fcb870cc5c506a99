// Copies parts of a snapshot as huge pages, which are got and freed several times as fast as their
// worth of small ones. Linux gives none where small ones are in use, so each is filled elsewhere
// and takes their place in one step. A reader therefore never sees one half filled.
//
// Both functions copy only the pages of which a good part is wanted, and leave missing what fails.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct snapshot;

// For snapshot.c, which holds the lock: the blocks from `first` to before `end`.
void snapshot_pages_copy(struct snapshot *snapshot, size_t first, size_t end);

// Any thread may call this while another reads the snapshot. It does nothing unless `fd` has the
// snapshot's stamp.
void snapshot_pages_copy_ahead(struct snapshot *snapshot, int fd, uint64_t offset, uint64_t size);
