// What is special about the returns of Go's functions.
#pragma once

#include "base/map.h"
#include "image/image.h"

// Whether the object's events can tell their goroutine.
bool go_returns_has_goroutines(struct image *image);

// Adds the functions whose exits say nothing of their calls: an address -> the reason.
void go_returns_find_obstacles(struct image *image, struct map *obstacles);

// Why no function of the object can have returns, or NULL.
const char *go_returns_refuse(struct image *image);
