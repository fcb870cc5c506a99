// The mappings of a process, and the ELF objects among them.
#pragma once

#include "base/strbuf.h"
#include "base/vec.h"
#include "image/image.h"

#include <sys/types.h>

struct mapping {
    uint64_t address, end;
    uint64_t file_offset, device, inode;
    const char *path; // as the process sees it; "[stack]" and the like; or ""
    bool is_readable, is_writable, is_executable, is_shared;
};

// In the order of addresses. A zeroed one is empty.
struct maps {
    VEC_OF(struct mapping);
    struct strbuf text;
    pid_t tid;
};

MUST_USE struct error *maps_read(pid_t tid, struct maps *maps);
void maps_fini(struct maps *maps);
#define scoped_maps __attribute__((cleanup(maps_fini))) struct maps

const struct mapping *maps_at(const struct maps *maps, uint64_t remote_addr);
const struct mapping *maps_named(const struct maps *maps, const char *path);

// Whether the mapping is code from a file. One object may have several.
bool maps_is_code(const struct mapping *mapping);

// The kernel appends this to the path of a deleted file or a memfd, in maps and in links of /proc.
#define MAPS_DELETED_MARK " (deleted)"
bool maps_path_is_deleted(const char *path);
// The length of such a path without the mark.
size_t maps_path_length(const char *path);

// What to add to the image's addresses. Fails if the mapping is not one of its code segments.
bool maps_bias(const struct mapping *mapping, const struct image *image, uint64_t *bias);
// Whether it maps some code of a loaded image once more, on its own, as V8 does with its builtins.
bool maps_is_second_view(const struct maps *maps, const struct mapping *mapping,
                         const struct image *image);

// The highest unmapped place for `size` bytes between `lowest` and `highest`, or 0. It leaves the
// stack room to grow.
uint64_t maps_find_gap(const struct maps *maps, uint64_t lowest, uint64_t highest, uint64_t size);
