// The standard containers, in both libraries. test_cxx_containers.py has further compilers.
// build: {variant} -std=c++17 -g {src} -o {out}
// variant: gcc g++ -O0
// variant: libc++ clang++ -O0 -stdlib=libc++
// trace: trees hashed lists adaptors bits tuples owners nested custom small texts times
// call: trees {"m": [["a", 1], ["a key too long to be kept inside", 2], ["b", 3]], "s": [1, 2, 3, 4, 5, 6, 7], "mm": [[1, 0.5], [1, 1.5]], "ms": [120, 120], "none": []}
// call: hashed {"m": [[7, "seven"]], "s": [8], "mm": [[1, 2], [1, 2]], "ms": [3, 3], "none": []}
// call: lists {"l": ["x", "y"], "f": [1, 2, 3], "d": [-2, -1, 0, 1], "wide": [1.5], "none": []}
// call: adaptors {"s": [1, 2], "q": [3, 4], "p": [6, 5], "n": 7}
// call: bits {"v": [true, false, true], "b": [false, true, true, false], "n": 8}
// call: tuples {"p": {"first": 97, "second": 2.5}, "t": [1, "two", 99, 4.5], "n": 9}
// call: owners {"v": [{"x": 1, "y": 2}, null], "m": [[1, "one"]], "w": 5, "gone": null, "r": 6}
// call: nested {"m": [["k", [[1, [2, 3]], [4, []]]]], "v": [[1], [2, 3]]}
// call: custom {"m": [[3, 30], [1, 10]], "h": [4], "l": [5], "d": [6], "v": [7], "down": [2, 1]}
// call: small {"s": [1, 2], "m": [[1, 2]]}
// call: texts {"w": [104, 233], "u": [55357, 56832], "v": [120], "p": "/tmp/a"}
// call: times {"d": 250, "f": 1.5, "t": 86400, "a": 11, "n": 12}
#include "keep.h"

#include <atomic>
#include <bitset>
#include <chrono>
#include <deque>
#include <filesystem>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <queue>
#include <set>
#include <stack>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

using namespace std;

struct Point {
    int x, y;
};
// These three hold something, which moves the members of a container.
struct Order {
    long padding[3] = {};
    bool operator()(int a, int b) const
    {
        return a > b;
    }
};
struct Hash {
    size_t seed[2] = {1, 2};
    size_t operator()(int n) const
    {
        return static_cast<size_t>(n) + seed[0];
    }
};
template <class T> struct Pool {
    using value_type = T;
    long id = 1;
    Pool() = default;
    template <class U> Pool(const Pool<U> &)
    {
    }
    T *allocate(size_t n)
    {
        return allocator<T>().allocate(n);
    }
    void deallocate(T *p, size_t n)
    {
        allocator<T>().deallocate(p, n);
    }
    bool operator==(const Pool &) const
    {
        return true;
    }
    bool operator!=(const Pool &) const
    {
        return false;
    }
};

template <class T> void use_one(const T &value)
{
    USE(value);
}
template <class... T> void use(const T &...all)
{
    (use_one(all), ...);
}

KEEP void trees(const map<string, int> &m, set<int> s, const multimap<int, double> &mm,
                const multiset<char> *ms, const map<int, int> &none)
{
    use(m, s, mm, *ms, none);
}
KEEP void hashed(const unordered_map<int, string> &m, unordered_set<long> s,
                 const unordered_multimap<int, int> &mm, const unordered_multiset<int> &ms,
                 const unordered_set<string> &none)
{
    use(m, s, mm, ms, none);
}
KEEP void lists(const list<string> &l, const forward_list<int> &f, const deque<int> &d,
                const forward_list<long double> &wide, list<int> none)
{
    use(l, f, d, wide, none);
}
KEEP void adaptors(const stack<int> &s, queue<int, list<int>> q, priority_queue<int> p, int n)
{
    use(s, q, p, n);
}
KEEP void bits(const vector<bool> &v, bitset<4> b, int n)
{
    use(v, b, n);
}
KEEP void tuples(pair<char, double> p, const tuple<int, string, char, double> &t, int n)
{
    use(p, t, n);
}
KEEP void owners(const vector<unique_ptr<Point>> &v, const map<int, shared_ptr<string>> &m,
                 weak_ptr<int> w, const weak_ptr<int> &gone, reference_wrapper<int> r)
{
    use(v, m, w, gone, r);
}
KEEP void nested(const map<string, map<int, list<int>>> &m, const vector<set<int>> &v)
{
    use(m, v);
}
KEEP void custom(const map<int, int, Order, Pool<pair<const int, int>>> &m,
                 const unordered_set<int, Hash, equal_to<int>, Pool<int>> &h,
                 const list<int, Pool<int>> &l, const deque<int, Pool<int>> &d,
                 const vector<int, Pool<int>> &v, const set<int, greater<>> &down)
{
    use(m, h, l, d, v, down);
}
// libc++ keeps these in the padding after a node's colour.
KEEP void small(const set<short> &s, const map<char, int> &m)
{
    use(s, m);
}
KEEP void texts(const wstring &w, u16string u, u32string_view v, const filesystem::path &p)
{
    use(w, u, v, p);
}
KEEP void times(chrono::milliseconds d, chrono::duration<double> f,
                chrono::time_point<chrono::system_clock, chrono::seconds> t, const atomic<int> &a,
                int n)
{
    use(d, f, t, a, n);
}

int main()
{
    multiset<char> letters{'x', 'x'};
    trees({{"b", 3}, {"a", 1}, {"a key too long to be kept inside", 2}}, {4, 2, 6, 1, 3, 5, 7},
          {{1, 0.5}, {1, 1.5}}, &letters, {});
    hashed({{7, "seven"}}, {8}, {{1, 2}, {1, 2}}, {3, 3}, {});
    deque<int> both_ends{0, 1};
    both_ends.push_front(-1);
    both_ends.push_front(-2);
    lists({"x", "y"}, {1, 2, 3}, both_ends, {1.5}, {});
    priority_queue<int> heap;
    heap.push(5);
    heap.push(6);
    adaptors(stack<int>({1, 2}), queue<int, list<int>>({3, 4}), heap, 7);
    bits({true, false, true}, 6, 8);
    tuples({'a', 2.5}, {1, "two", 'c', 4.5}, 9);
    vector<unique_ptr<Point>> points(2);
    points[0].reset(new Point{1, 2});
    auto five = make_shared<int>(5);
    weak_ptr<int> gone = make_shared<int>(0);
    int six = 6;
    owners(points, {{1, make_shared<string>("one")}}, five, gone, six);
    nested({{"k", {{1, {2, 3}}, {4, {}}}}}, {{1}, {2, 3}});
    custom({{1, 10}, {3, 30}}, {4}, {5}, {6}, {7}, {1, 2});
    small({1, 2}, {{1, 2}});
    texts(L"h\u00e9", u"\U0001f600", U"x", "/tmp/a");
    times(250ms, 1.5s, chrono::time_point<chrono::system_clock, chrono::seconds>(24h), 11, 12);
}
