// The types of libstdc++, in both of its ABIs (types/known_rows.h).
#include "types/known_rows.h"

// clang-format off
#define OWNER .passing = PASS_BY_REFERENCE
#define COMMON .is_common = true
#define SET .policies = 1, OWNER
#define MAP .policies = 2, OWNER, .is_map = true
#define PATH OWNER, .is_text = true, .element = "char"

#define TREE &shape_tree, 48, .node = {.next = 24, .back = 8, .left = 16, .element = 32}, \
    .end = AT(8, "_M_t._M_header"), .address = {16, "_M_t._M_header", 8}, \
    .start = {24, "_M_t._M_header", 16}, .length = AT(40, "_M_t._M_node_count")
#define HASHED &shape_list, 56, .node = {.element = 8}, \
    .address = AT(16, "_M_h._M_before_begin"), .length = AT(24, "_M_h._M_element_count")
#define LIST .node = {.back = 8, .has_back = true, .element = 16}, .address = AT(0, "_M_node"), SET

static const struct known_row rows[] = {
    {"__cxx11::basic_string<", &shape_counted, 32, AT(0, "_M_p"), AT(8, "_M_string_length"), OWNER,
     .policies = 2, .is_text = true, COMMON},
    {"basic_string<", &shape_prefixed, 8, OWNER, .policies = 2, .is_text = true, COMMON},
    {"basic_string_view<", &shape_counted, 16, {.at = 8}, AT(0, "_M_len"), .is_text = true, COMMON},
    {"filesystem::__cxx11::path", &shape_counted, 40, .length.at = 8, PATH},
    {"filesystem::path", &shape_prefixed, 16, PATH},

    {"vector<bool,", &shape_bit_vector, 40, AT(0, "_M_start._M_p"), {24, "_M_finish", 8},
     .end = AT(16, "_M_finish"), SET},
    {"vector<", &shape_bounded, 24, AT(0, "_M_start"), AT(8, "_M_finish"), SET, COMMON},
    {"array<", &shape_array, COMMON},
    {"span<", &shape_span, 0, AT(0, "_M_ptr"), AT(8, "_M_extent_value"), COMMON},
    {"initializer_list<", &shape_counted, 16, .length.at = 8, COMMON}, // libc++'s too
    {"bitset<", &shape_bit_array, .element = "bool"},

    {"map<", TREE, MAP},
    {"multimap<", TREE, MAP},
    {"set<", TREE, SET},
    {"multiset<", TREE, SET},
    {"unordered_map<", HASHED, MAP},
    {"unordered_multimap<", HASHED, MAP},
    {"unordered_set<", HASHED, SET},
    {"unordered_multiset<", HASHED, SET},
    {"__cxx11::list<", &shape_circular_list, 24, LIST, .length = {16, "_M_node", 16}},
    {"list<", &shape_circular_list, 16, LIST},
    {"forward_list<", &shape_list, 8, AT(0, "_M_head"), .node = {.element = 8}, SET},
    {"deque<", &shape_chunk_iterators, 80, AT(16, "_M_start._M_cur"), .end = AT(48, "_M_finish"),
     .chunk_bytes = 512, .chunk_least = 1, SET},
    {"stack<", &shape_adaptor, OWNER},
    {"queue<", &shape_adaptor, OWNER},
    {"priority_queue<", &shape_adaptor, OWNER, .policies = 2, .arguments = 2},

    {"pair<", &shape_pair, .size = 0},
    {"tuple<", &shape_reversed_tuple, OWNER, .arguments = KNOWN_ALL_ARGUMENTS},
    {"optional<", &shape_optional, COMMON},
    {"unique_ptr<", &shape_pointer, 8, SET, COMMON},
    {"shared_ptr<", &shape_pointer, 16, OWNER, COMMON},
    {"weak_ptr<", &shape_weak_from_one, 16, .length.at = 8, OWNER},
    {"reference_wrapper<", &shape_pointer, .size = 8},
    {"function<", &shape_function, 32, OWNER, .element = "void"},
    {"atomic<", &shape_atomic, OWNER},
    {"chrono::duration<", &shape_duration, .arguments = 1},
    {"chrono::time_point<", &shape_time_point, .size = 0},
};
// clang-format on

// With _GLIBCXX_DEBUG, a container derives from one in the second scope.
const struct known_table known_libstdcxx = {{"std::", "std::__cxx1998::"}, rows, COUNT_OF(rows)};
