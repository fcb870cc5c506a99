// The objects that a process has loaded, and where, under one plan.
#pragma once

#include "inject/object_probes.h"
#include "inject/patches.h"

// What a process has mapped at some address. It is zeroed if that is no code.
struct code_source {
    uint64_t inode, file_offset;
    bool is_code;
};

struct module {
    struct object *object;
    uint64_t bias;
    struct code_source source; // of its first site, when it was planned
    bool is_prepared;          // `batch` is ready to be installed
    size_t batch;
    struct units units;
};

// A zeroed one is empty.
struct modules {
    VEC_OF(struct module);
    struct object_probes *probes;
    vec(const struct code_file *) unreadable;
    bool is_go;
};

void modules_fini(struct modules *modules);
#define scoped_modules __attribute__((cleanup(modules_fini))) struct modules

// Plans each object in the target's maps. An error is the user's to mend; the list is whole anyway.
MUST_USE struct error *modules_plan(struct injector *injector, struct object_probes *probes,
                                    const struct target *target, struct modules *modules);

// Whether later maps still have the module's code where it was planned. A library may have gone,
// and another may have taken its place.
bool modules_is_in_place(const struct module *module, const struct maps *maps);

// For a plan that is to be used, and not only tried: records what it has skipped in these objects,
// and queues its notes.
void modules_report(const struct modules *modules, struct injector *injector);
