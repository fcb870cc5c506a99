// Names for the places of an image, in messages and events.
#pragma once

#include "base/arena.h"
#include "image/image.h"

// How an address is shown: "geo::grow", "work+0x6" or "0x1139".
const char *place_names_find(struct arena *arena, struct image *image, uint64_t address);
