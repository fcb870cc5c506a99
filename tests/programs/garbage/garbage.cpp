// usage: garbage ROUNDS | garbage wasteful
// Passes objects whose words are spoilt at random, from none in the first round to all. The objects
// and all that they own lie in one arena. This is a library, so that a shim can see its calls.
#include <array>
#include <atomic>
#include <bitset>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <forward_list>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <pthread.h>
#include <queue>
#include <set>
#include <stdexcept>
#include <string>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

using namespace std;

enum { PAGE = 4096, ARENA_BYTES = 1 << 22, STACK_BYTES = 1 << 17, PAINT = 0xa5 };

static char *arena_end, *arena;

// From the end down, so that the first object borders on a page that can't be read.
void *operator new(size_t size)
{
    return arena -= (size + 15) / 16 * 16;
}
void operator delete(void *) noexcept
{
}
void operator delete(void *, size_t) noexcept
{
}

struct Shape {
    virtual ~Shape() = default;
    int id = 1;
};
struct Tagged {
    virtual ~Tagged() = default;
    const char *tag = "tag";
};
struct Label : Shape, virtual Tagged {
    string text = "a text too long to be kept inside";
    list<int> marks{1, 2};
};

struct Flat {
    const char *name = "name";
    string text = "a text too long to be kept inside";
    string_view view = text;
    wstring wide = L"wide text";
    vector<string> words{"a", "b"};
    vector<bool> flags{true, false};
    bitset<70> mask = 5;
    optional<string> maybe = "yes";
    tuple<char, long double, string> record{'r', 2.5, "text"};
    chrono::system_clock::time_point since{chrono::hours(24)};
    chrono::duration<double> timeout{1.5};
    atomic<int> users{3};
};
struct Linked {
    map<string, int> counts{{"a", 1}, {"b", 2}, {"c", 3}, {"d", 4}};
    multiset<long> sizes{1, 2, 2, 3, 4, 5, 6};
    unordered_map<int, string> names{{1, "one"}, {2, "two"}};
    unordered_set<string> seen{"x", "y"};
    list<string> log{"opened", "closed"};
    forward_list<int> chain{7, 8, 9};
    deque<long> line = deque<long>(70, 1);
    queue<int> waiting{{1, 2}};
};
using Choice = variant<monostate, int, string, vector<int>, map<int, int>, Flat *>;
using Choices = vector<Choice>;
using Shapes = vector<shared_ptr<Shape>>;
using Callback = function<int(int)>;
using Weak = weak_ptr<Shape>;
using Nested = map<string, map<int, list<optional<variant<int, string>>>>>;
// As deep as graft looks, by the ways that take the most stack.
template <class T> using Wrapped = variant<array<T, 1>, int>;
using Deep = list<Wrapped<list<Wrapped<Wrapped<deque<string>>>>>>;
using Lists = vector<list<int>>;

// graft distrusts an object that a function can be seen to ignore.
static void (*volatile unknown)(const void *) = [](const void *) {};

#define TAKE(name, type)                                                                           \
    extern "C" void take_##name(const type &value)                                                 \
    {                                                                                              \
        unknown(&value);                                                                           \
    }
TAKE(flat, Flat)
TAKE(linked, Linked)
TAKE(choices, Choices)
TAKE(shape, Shape)
TAKE(shapes, Shapes)
TAKE(callback, Callback)
TAKE(error, exception)
TAKE(weak, Weak)
TAKE(nested, Nested)
TAKE(deep, Deep)
TAKE(lists, Lists)

struct Objects {
    Flat flat;
    Linked linked;
    Choices choices{{}, 1, "two", vector<int>{3}, map<int, int>{{4, 5}}, &flat};
    Shapes shapes{make_shared<Shape>(), make_shared<Label>(), nullptr};
    Shape *shape = shapes[1].get();
    Callback callback = [this](int n) { return n + flat.users; };
    out_of_range error{"no such row"};
    Weak weak = shapes[1];
    Nested nested{{"k", {{1, {2, "three", nullopt}}, {4, {}}}}, {"l", {{5, {"six"}}}}};
    Deep deep;

    Objects()
    {
        auto &inner = get<0>(deep.emplace_back())[0].emplace_back();
        get<0>(get<0>(inner)[0])[0].emplace_back("a text too long to be kept inside");
    }
};

static char *stack;
static int rounds;

static uint64_t draw()
{
    static uint64_t state = 88172645463325252;
    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

static uint64_t spoil(uint64_t word)
{
    // The ends of the address space and of its halves, and those of memory that is read directly.
    const uint64_t edges[] = {0,
                              PAGE,
                              -uint64_t{PAGE},
                              1ULL << 31,
                              1ULL << 32,
                              1ULL << 47,
                              1ULL << 63,
                              word,
                              (uint64_t)arena_end,
                              (uint64_t)stack + STACK_BYTES,
                              getauxval(AT_EXECFN) | (PAGE - 1),
                              ((uint64_t) "constant" | (PAGE - 1)) + 1 + draw() % 64 * PAGE};
    uint64_t within = (uint64_t)arena + draw() % (uint64_t)(arena_end - arena) / 8 * 8;
    switch (draw() % 6) {
    case 0:
        return draw() >> draw() % 64;
    case 1:
        return word ^ 1ULL << draw() % 64;
    case 2:
        return within;
    case 3:
        return *(uint64_t *)within;
    default:
        return edges[draw() % size(edges)] + (draw() % 9 - 4) * (draw() % 2 ? 8 : 1);
    }
}

static void *pass_garbage(void *)
{
    static char sound[ARENA_BYTES], spoilt[ARENA_BYTES];
    Objects &all = *new Objects;
    size_t bytes = (size_t)(arena_end - arena);
    memcpy(sound, arena, bytes);
    char *frame = (char *)__builtin_frame_address(0);
    for (volatile char *at = stack; at < frame - 512; at++)
        *at = (char)PAINT;

    for (int round = 0; round < rounds; round++) {
        memcpy(arena, sound, bytes);
        for (uint64_t *word = (uint64_t *)arena; round && (char *)word < arena_end; word++)
            if (draw() % (1U << round % 8) == 0)
                *word = spoil(*word);
        memcpy(spoilt, arena, bytes);
        take_flat(all.flat);
        take_linked(all.linked);
        take_choices(all.choices);
        take_shape(*all.shape);
        take_shapes(all.shapes);
        take_callback(all.callback);
        take_error(all.error);
        take_weak(all.weak);
        take_nested(all.nested);
        take_deep(all.deep);
        if (memcmp(spoilt, arena, bytes) != 0)
            abort();
    }
    char *deepest = stack;
    while (*deepest == (char)PAINT)
        deepest++;
    printf("unharmed\nstack %td\n", frame - deepest);
    return nullptr;
}

// Each list is found to be broken only at its end.
static void pass_wasteful_lists()
{
    Lists &lists = *new Lists(256, list<int>(200));
    for (list<int> &one : lists)
        ((size_t *)&one)[2]++;
    take_lists(lists);
}

static char *map_guarded(size_t bytes)
{
    char *start =
        (char *)mmap(nullptr, bytes + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start + PAGE, bytes, PROT_READ | PROT_WRITE) != 0)
        abort();
    return start + PAGE;
}

int main(int, char **arguments)
{
    arena = arena_end = map_guarded(ARENA_BYTES) + ARENA_BYTES;
    if (strcmp(arguments[1], "wasteful") == 0) {
        pass_wasteful_lists();
        return 0;
    }
    rounds = (int)strtol(arguments[1], nullptr, 10);
    stack = map_guarded(STACK_BYTES);
    pthread_attr_t attributes;
    pthread_t thread;
    return pthread_attr_init(&attributes) ||
           pthread_attr_setstack(&attributes, stack, STACK_BYTES) ||
           pthread_create(&thread, &attributes, pass_garbage, nullptr) ||
           pthread_join(thread, nullptr);
}
