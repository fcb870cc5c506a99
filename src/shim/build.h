// Writes a shim's sources into a folder, and has the system's compiler build them.
#pragma once

#include "shim/shim.h"

// Either may be NULL. `source_folder` keeps the sources and a Makefile that runs the same commands.
MUST_USE struct error *build_shim(struct shim *shim, const char *output_path,
                                  const char *source_folder);
