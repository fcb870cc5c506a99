// The inside of a `struct values`, which the files of this folder share.
#pragma once

#include "arch/convention.h"
#include "args/call_graph.h"
#include "base/map.h"
#include "image/go_table.h"
#include "libc/prototypes.h"
#include "types/cxx_library.h"
#include "types/debug_info.h"
#include "types/dynamic.h"
#include "types/mangled.h"

struct values {
    struct image *image;
    struct debug_info *debug_info;
    struct mangled_names *mangled_names;
    struct libc_prototypes built_in;
    struct call_graph call_graph;
    bool has_cxx_library;
    enum cxx_library cxx_library;
    struct arena arena;
    struct map layouts;
    struct dynamic_types dynamic_types;
    size_t described_count;   // of the alternatives' layouts, over all fields
    struct go_table go_table; // opened on first use
};
