// Functions that read only a part of an object, so that their callers need not fill the rest.
// lint: -std=c++17
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <vector>

#define NOINLINE __attribute__((noinline))

volatile long sink;
volatile int one = 1;

struct Point {
    int x, y, z;
};

struct Large {
    long first, middle[12], last, unread;
};

struct Flags {
    unsigned low : 3, high : 5;
};

struct Named {
    char name[24];
    int id;
};

static void look_at(const Point *point)
{
    sink = point->y;
}

void (*volatile look)(const Point *) = look_at;

// clang-format off
NOINLINE void take_part(const Point *point) { sink = point->x; }
NOINLINE void take_inner(const Point *point) { sink = point->y; }
NOINLINE void take_handed(const Point *point) { look(point); }
NOINLINE void take_outer(const Point *point) { take_inner(point); sink = point->x; }
NOINLINE void take_heap(const Point &point) { sink = point.z; }
NOINLINE void take_needed_later(const Point *point) { sink = point->x + 1; }
NOINLINE void take_far(const Large *large) { sink = large->last; }
NOINLINE void take_copy(Large) { sink = 1; }
NOINLINE void take_bits(const Flags *flags) { sink = flags->low + 8 * flags->high; }
NOINLINE void take_out(int *out) { *out = 7; }
NOINLINE void take_text(const char *) { sink = 2; }
NOINLINE void take_name(const Named *named) { puts(named->name); }
NOINLINE void take_view(std::string_view text) { sink = (long)text.size(); }
NOINLINE void take_size(const std::vector<int> &numbers) { sink = (long)numbers.size(); }
NOINLINE void take_unseen(const std::optional<int> &maybe) { asm volatile("" : : "r"(&maybe) : "memory"); }

int main()
{
    int n = one;
    { Point point{n, 2, 3}; take_part(&point); }
    { Point point{n, 12, 13}; take_outer(&point); }
    if (auto *point = static_cast<Point *>(malloc(sizeof(Point)))) {
        *point = {n, 22, 23};
        take_heap(*point);
        free(point);
    }
    { Point point{n, 32, 33}; take_needed_later(&point); fwrite(&point, sizeof point, 1, stdout); }
    { Large large; large.first = n; large.last = n + 1; large.unread = n + 2; take_far(&large); }
    { Large large; large.first = n + 3; large.last = n + 4; large.unread = n + 5; take_copy(large); }
    { Flags flags; flags.low = n; flags.high = n + 8; take_bits(&flags); }
    { Point points[9]; for (int i = 0; i < 8 + n; i++) points[i] = {i, n, 5}; take_handed(&points[3]); }
    { int out = n + 40; take_out(&out); sink = out; }
    { char text[] = "abcdef"; text[0] = (char)('A' + n); take_text(text); }
    { Named named{"bob", n}; take_name(&named); }
    { char text[] = "ghijkl"; text[0] = (char)('G' + n); take_view({text, 6}); }
    take_size({n, 2});
    take_size({});
    take_unseen(n + 4);
    take_unseen({});
}
// clang-format on
