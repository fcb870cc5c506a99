// The types of Rust's standard library (types/known_rows.h). The compiler orders members as it
// likes, so all words are found by their names.
#include "types/known_rows.h"

// clang-format off
#define SLICE &shape_counted, .address.path = "data_ptr", .length.path = "length"
#define VEC &shape_counted, .address.path = "pointer", .length.path = "len"
#define TABLE &shape_control_table, .address.path = "ctrl.pointer", .length.path = "items", \
    .end.path = "bucket_mask"

static const struct known_row rows[] = {
    {"&str", SLICE, .is_text = true},
    {"&mut str", SLICE, .is_text = true},
    {"&[", SLICE},
    {"&mut [", SLICE},
    {"alloc::string::String", VEC, .is_text = true, .element = "char"},
    {"alloc::vec::Vec<", VEC},
    {"alloc::collections::vec_deque::VecDeque<", &shape_ring_to_head, .address.path = "pointer",
     .start.path = "tail", .length.path = "head", .end.path = "cap"},
    {"alloc::collections::vec_deque::VecDeque<", &shape_ring, .address.path = "pointer",
     .start.path = "head", .length.path = "len", .end.path = "cap"},
    {"std::collections::hash::map::HashMap<", TABLE, .is_map = true, .entry_of = "table"},
    {"std::collections::hash::set::HashSet<", TABLE},
};
// clang-format on

const struct known_table known_rust = {{""}, rows, COUNT_OF(rows)};
