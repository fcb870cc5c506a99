// std::vector, array, span, optional and the smart pointers as arguments and results.
// build: {cxx} -std=c++20 {opt} -g {src} -o {out}
// trace: count doubled rotate span_sum half own share
// call: count {"v": [1, -2, 3]} -> 3
// call: count {"v": []} -> 0
// call: doubled {"v": [0.5, 1.5]} -> [1.0, 3.0]
// call: rotate {"a": [1, 2, 3]} -> [2, 3, 1]
// call: span_sum {"values": [20, 30], "start": 5} -> 55
// call: half {"v": 5} -> 2.5
// call: half {"v": null} -> null
// call: own {"node": {"id": 1, "weight": 0.5}, "id": 2} -> {"id": 2, "weight": 0.5}
// call: own {"node": null, "id": 3} -> null
// call: share {"node": {"id": 4, "weight": 1.5}, "n": 10} -> 14
#include <array>
#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa))
#endif

struct Node {
    int id;
    double weight;
};

KEEP size_t count(const std::vector<int> &v)
{
    printf("%zu\n", v.size());
    return v.size();
}
KEEP std::vector<double> doubled(std::vector<double> v)
{
    for (double &x : v)
        printf("%g\n", x), x *= 2;
    return v;
}
KEEP std::array<int, 3> rotate(std::array<int, 3> a)
{
    printf("%d %d %d\n", a[0], a[1], a[2]);
    return {a[1], a[2], a[0]};
}
KEEP long span_sum(std::span<const short> values, long start)
{
    for (short x : values)
        printf("%d\n", x), start += x;
    return start;
}
KEEP std::optional<double> half(std::optional<int> v)
{
    printf("%d\n", v.value_or(-1));
    if (!v)
        return std::nullopt;
    return *v / 2.0;
}
KEEP std::unique_ptr<Node> own(std::unique_ptr<Node> node, int id)
{
    printf("%d %d\n", node ? node->id : -1, id);
    if (node)
        node->id = id;
    return node;
}
KEEP int share(std::shared_ptr<Node> node, int n)
{
    printf("%d %d\n", node->id, n);
    return node->id + n;
}

int main()
{
    const short values[] = {10, 20, 30, 40};
    printf("= %zu\n", count({1, -2, 3}));
    printf("= %zu\n", count({}));
    printf("= %g\n", doubled({0.5, 1.5})[1]);
    printf("= %d\n", rotate({1, 2, 3})[0]);
    printf("= %ld\n", span_sum({values + 1, 2}, 5));
    printf("= %g\n", half(5).value_or(-1));
    printf("= %g\n", half(std::nullopt).value_or(-1));
    printf("= %d\n", own(std::make_unique<Node>(Node{1, 0.5}), 2)->id);
    printf("= %d\n", own(nullptr, 3) == nullptr);
    printf("= %d\n", share(std::make_shared<Node>(Node{4, 1.5}), 10));
}
