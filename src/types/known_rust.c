// The types of Rust's standard library (types/known_rows.h). The compiler orders members as it
// likes, so all words are found by their names.
#include "types/known_rows.h"

// clang-format off
#define SLICE &shape_counted, .address.path = "data_ptr", .length.path = "length"
#define VEC &shape_counted, .address.path = "pointer", .length.path = "len"
#define SHARED_SLICE &shape_shared_slice, .address.path = "data_ptr", .length.path = "length"
#define TERMINATED &shape_terminated, .address.path = "data_ptr", .length.path = "length"
#define TEXT .is_text = true, .element = "char"
// Older versions give an Rc and an Arc no allocator.
#define OWNED_TEXT(name) \
    {"alloc::boxed::Box<" name ",", SLICE, TEXT}, \
    {"alloc::rc::Rc<" name ">", SHARED_SLICE, TEXT}, \
    {"alloc::rc::Rc<" name ",", SHARED_SLICE, TEXT}, \
    {"alloc::sync::Arc<" name ">", SHARED_SLICE, TEXT}, \
    {"alloc::sync::Arc<" name ",", SHARED_SLICE, TEXT}
#define TABLE &shape_control_table, .address.path = "ctrl.pointer", .length.path = "items", \
    .end.path = "bucket_mask"

static const struct known_row rows[] = {
    {"&str", SLICE, .is_text = true},
    {"&mut str", SLICE, .is_text = true},
    {"&[", SLICE},
    {"&mut [", SLICE},
    {"alloc::string::String", VEC, TEXT},
    {"&std::path::Path", SLICE, TEXT},
    {"std::path::PathBuf", VEC, TEXT},
    {"&std::ffi::os_str::OsStr", SLICE, TEXT},
    {"std::ffi::os_str::OsString", VEC, TEXT},
    {"&core::ffi::c_str::CStr", TERMINATED, TEXT},
    {"alloc::ffi::c_str::CString", TERMINATED, TEXT},
    OWNED_TEXT("str"),
    OWNED_TEXT("std::path::Path"),
    OWNED_TEXT("std::ffi::os_str::OsStr"),
    {"alloc::boxed::Box<[", SLICE},
    {"alloc::rc::Rc<[", SHARED_SLICE},
    {"alloc::sync::Arc<[", SHARED_SLICE},
    {"alloc::rc::Rc<", &shape_shared, .address.path = "pointer"},
    {"alloc::sync::Arc<", &shape_shared, .address.path = "pointer"},
    {"alloc::vec::Vec<", VEC},
    {"alloc::collections::vec_deque::VecDeque<", &shape_ring_to_head, .address.path = "pointer",
     .start.path = "tail", .length.path = "head", .end.path = "cap"},
    {"alloc::collections::vec_deque::VecDeque<", &shape_ring, .address.path = "pointer",
     .start.path = "head", .length.path = "len", .end.path = "cap"},
    {"std::collections::hash::map::HashMap<", TABLE, .is_map = true, .entry_of = "table"},
    {"std::collections::hash::set::HashSet<", TABLE},
    {"alloc::collections::btree::map::BTreeMap<", &shape_btree, .is_map = true},
    {"alloc::collections::btree::set::BTreeSet<", .shape = &shape_btree},
};
// clang-format on

const struct known_table known_rust = {{""}, rows, COUNT_OF(rows)};
