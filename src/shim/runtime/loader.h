// Looks up symbols in the loader's own tables. dlsym() would not do: it allocates, resets
// dlerror(), sees nothing that was opened with RTLD_LOCAL, and may itself be traced.
//
// The objects that a program starts with never go away, and can be searched at any time. The later
// ones can only be searched under loader_hold().
#pragma once

#include "shim/runtime/process.h"

#include <link.h>

// Where an object's dynamic section points.
struct tables {
    const char *names, *soname;
    const Elf64_Sym *symbols;
    const uint32_t *gnu_hash, *hash;
    const Elf64_Versym *versions;
    const Elf64_Verdef *definitions;
    const Elf64_Rela *relocations;
    size_t relocation_bytes, relative_count;
};

struct loader {
    const struct link_map *first, *shim, *last_fixed;
    const struct link_map *library; // NULL unless the program started with it
};

extern struct loader loader;

void loader_start(void);

struct tables loader_tables(const struct link_map *object);
bool loader_is_named(const struct link_map *object, const char *name);
bool loader_is_library(const struct link_map *object);
// Whether `object` names `other` among the libraries that it needs.
bool loader_needs(const struct link_map *object, const struct link_map *other);

// NULL if `object` does not define it. Without a `version` it takes the default one.
const Elf64_Sym *loader_find_symbol(const struct link_map *object, const char *name,
                                    const char *version);
// Passes over all that stands in for the function. Returns 0 if there is none.
uint64_t loader_find_in_libc(const char *name);

// Gives each object a range that spans its constants, for withdrawals to cut until those are known.
// It takes no lock, as an allocator may be the caller.
void loader_outline_constants(struct agent *agent);

// These call out to the C library.
bool loader_has_library(void);
void loader_hold(void (*function)(void *), void *argument);
typedef void loader_visitor(const struct link_map *object, const struct dl_phdr_info *segments,
                            void *argument);
void loader_each_fixed(loader_visitor *visit, void *argument);
// Leaves only the constants in each outline.
void loader_narrow_constants(struct agent *agent);

#define loader_each_fixed_from(object, start)                                                      \
    for (const struct link_map *object = (start); object;                                          \
         object = object == loader.last_fixed ? NULL : object->l_next)
