// Tells the user how to get an image's missing debug information.
#pragma once

#include "base/strbuf.h"
#include "image/image.h"

// Appends the remedy: the debug package of the one that installed the file, and debuginfod. It may
// read all of dpkg's lists, so it is only for a message.
void debug_package_advise(const struct image *image, struct strbuf *text);
