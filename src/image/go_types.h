// The descriptions of types that a Go program keeps for its collector and for reflection. Stripping
// leaves them in place. This reads those of Go 1.17 and later.
#pragma once

#include "image/image.h"

// The offset of `goid` if the type that is described at `address` is the runtime's `g`, else 0.
uint32_t go_types_find_goid(const struct image *image, uint64_t address);

// From the same description: where a thread's `m` has the goroutine that it runs. 0 if unknown.
uint16_t go_types_find_current(const struct image *image, uint64_t address);
