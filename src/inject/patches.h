// Installs and removes the probes of one object in one process.
#pragma once

#include "inject/code_arenas.h"
#include "inject/patch_units.h"
#include "process/stop_all.h"

// Writes the object's new code into the process, where nothing leads to it yet, and gives the
// batch's number. A batch that was made for this object and address before is used again.
MUST_USE struct error *patches_prepare(struct target *target, const struct object *object,
                                       struct stub_target stubs, struct mapper *mapper,
                                       size_t *number);

MUST_USE struct error *patches_read_writes(const struct target *target,
                                           const struct patch_batch *batch, struct writes *writes);
MUST_USE struct error *patches_read_units(const struct target *target, size_t number,
                                          const struct object *object, struct units *units);
// Whether any of its jumps may be in the process.
bool patches_are_present(const struct target *target, const struct patch_batch *batch);

// Installs the units whose code is that of the file, and marks the others as out. `stopped` is NULL
// where no thread can be running the object's code yet.
MUST_USE struct error *patches_install(struct target *target, size_t number, struct units *units,
                                       struct stop_all *stopped);
// Removes the units of a live batch that are out, and installs the others.
MUST_USE struct error *patches_settle(struct target *target, size_t number,
                                      const struct units *units, struct stop_all *stopped);
MUST_USE struct error *patches_remove(struct target *target, size_t number,
                                      struct stop_all *stopped);
