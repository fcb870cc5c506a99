// The file behind a mapping, in whichever mount namespace it is, and even if it was deleted, where
// the kernel allows that.
#pragma once

#include "process/maps.h"

MUST_USE struct error *maps_open(const struct maps *maps, const struct mapping *mapping, int *fd);
// Says that the mapped file is out of reach, and what to do about it.
struct error *maps_replaced_error(void);

// `fd` is from maps_open(), and stays the caller's.
MUST_USE struct error *maps_read_image(const struct maps *maps, const struct mapping *mapping,
                                       int fd, struct image **image);
MUST_USE struct error *maps_open_image(const struct maps *maps, const struct mapping *mapping,
                                       struct image **image);

// Lets the image reach its file through this process, should the file lose its name.
void maps_set_aliases(const struct maps *maps, const struct mapping *mapping, struct image *image);

// An overlay copies a file up when it is first written. The copy keeps the inode number, while a
// process that had mapped the file keeps the old bytes, so only its memory tells which one it has.
bool maps_is_overlay_file(int fd);
// Whether the process has the image's bytes, in the first `sample_bytes` of each mapping of the
// file. Pages that were written in the process, and parts of the image not read yet, do not count.
bool maps_holds_image(const struct maps *maps, const struct mapping *mapping,
                      const struct image *image, size_t sample_bytes);
