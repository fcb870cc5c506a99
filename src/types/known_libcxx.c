// The types of libc++ (types/known_rows.h). Where a path has two names, the first is that of the
// versions that keep a member in a __compressed_pair.
#include "types/known_rows.h"

// clang-format off
#define OWNER .passing = PASS_BY_REFERENCE
#define COMMON .is_common = true
#define SET .policies = 1, OWNER
#define MAP .policies = 2, OWNER, .is_map = true

#define TREE &shape_tree, 24, .node = {.next = 8, .back = 16, .element = 25}, \
    .start = AT(0, "__tree_.__begin_node_"), .address = AT(8, "__tree_.__pair1_|__end_node_"), \
    .end = AT(8, "__tree_.__pair1_|__end_node_"), .length = AT(16, "__tree_.__pair3_|__size_")
#define HASHED &shape_list, 40, .node = {.element = 16}, \
    .address = AT(16, "__table_.__p1_|__first_node_"), .length = AT(24, "__table_.__p2_|__size_")
#define STRING &shape_short_or_long, 24, {.at = 16}, {.at = 8}, OWNER, .is_text = true

static const struct known_row rows[] = {
    {"basic_string<", STRING, .policies = 2, COMMON},
    {"basic_string_view<", &shape_counted, 16, .length.at = 8, .is_text = true, COMMON},
    {"__fs::filesystem::path", STRING, .element = "char"},

    {"vector<bool,", &shape_bit_vector, 24, AT(0, "__begin_"), AT(8, "__size_"), SET},
    {"vector<", &shape_bounded, 24, AT(0, "__begin_"), AT(8, "__end_"), SET, COMMON},
    {"array<", &shape_array, COMMON},
    {"span<", &shape_span, .length.at = 8, COMMON},
    {"bitset<", &shape_bit_array, .element = "bool"},

    {"map<", TREE, MAP},
    {"multimap<", TREE, MAP},
    {"set<", TREE, SET},
    {"multiset<", TREE, SET},
    {"unordered_map<", HASHED, MAP},
    {"unordered_multimap<", HASHED, MAP},
    {"unordered_set<", HASHED, SET},
    {"unordered_multiset<", HASHED, SET},
    {"list<", &shape_circular_list, 24, AT(0, "__end_"), AT(16, "__size_alloc_|__size_"),
     .node = {.next = 8, .has_back = true, .element = 16}, SET},
    {"forward_list<", &shape_list, 8, AT(0, "__before_begin_"), .node = {.element = 8}, SET},
    {"deque<", &shape_chunk_list, 48, AT(8, "__map_.__begin_"), AT(40, "__size_"), AT(32, "__start_"),
     AT(16, "__map_.__end_"), .chunk_bytes = 4096, .chunk_least = 16, SET},
    {"stack<", &shape_adaptor, OWNER},
    {"queue<", &shape_adaptor, OWNER},
    {"priority_queue<", &shape_adaptor, OWNER, .policies = 2, .arguments = 2},

    {"pair<", &shape_pair, .size = 0},
    {"tuple<", &shape_tuple, .arguments = KNOWN_ALL_ARGUMENTS},
    {"optional<", &shape_optional, COMMON},
    {"unique_ptr<", &shape_pointer, 8, SET, COMMON},
    {"shared_ptr<", &shape_pointer, 16, OWNER, COMMON},
    {"weak_ptr<", &shape_weak_from_zero, 16, .length.at = 8, OWNER},
    {"reference_wrapper<", &shape_pointer, .size = 8},
    {"function<", &shape_function, 48, OWNER, .element = "void"},
    {"atomic<", &shape_atomic, OWNER},
    {"chrono::duration<", &shape_duration, .arguments = 1},
    {"chrono::time_point<", &shape_time_point, .size = 0},
};
// clang-format on

const struct known_table known_libcxx = {{"std::__1::"}, rows, COUNT_OF(rows)};
