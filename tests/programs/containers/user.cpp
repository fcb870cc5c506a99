// Passes containers to shelf.cpp: sound ones, ones that another thread changes, and broken ones.
#include "shelf.h"

#include <cstdio>
#include <cstring>
#include <thread>

using namespace std::chrono_literals;

static void sound()
{
    static Stock empty, full;
    full.counts = {{"", 0}, {"app", 1}, {"apple", 2}, {"a key too long to be kept inside", 3}};
    for (long n = -10000; n <= 10000; n++)
        full.names[n] = std::to_string(n);
    full.by_length = {{"z", 1}, {"yy", 2}, {"xxx", 3}};
    full.places[1] = {};
    full.places[~0UL][Color::Green] = std::make_shared<Point>(Point{3, 4});
    full.lots = {{"nuts", {5, 6}}, {"bolts", {}}};
    full.sizes = {30, 10, 20};
    full.log = {"opened", "closed"};
    full.chain = {7, 8, 9};
    for (long n = 0; n < 1000; n++)
        full.line.push_front(n);
    full.waiting.push(11);
    full.flags.resize(70);
    full.flags[69] = true;
    full.mask[199] = true;
    full.best = {12, "twelve"};
    full.record = {'r', 2.5, "text"};
    full.path = "/etc/passwd";
    full.wide = L"caf\u00e9 noir";
    full.utf16 = u"a\U0001f600b";
    full.timeout = 250ms;
    full.since += 86400250ms;
    full.users = 13;
    look(1, &empty);
    look(2, &full);
    look(3, nullptr);
}

static void counted()
{
    for (int n = 0; n < 5; n++)
        count(n % 2 ? Names{{1, "a value too long to be kept inside"}, {2, "b"}} : Names{},
              {7, 8s});
    std::vector<std::shared_ptr<std::string>> many;
    for (size_t n = 0; n < 100; n++)
        many.push_back(std::make_shared<std::string>(30 + n, 'x'));
    take_many(many);
}

// Each container holds a run of numbers that only moves upwards, so no state ever returns.
static void changing()
{
    static Names tree;
    static std::unordered_map<int, std::string> table;
    static std::list<int> list;
    static std::deque<int> deque;
    static Run vector;
    std::atomic<int> steps{0};
    std::atomic<bool> is_done{false};
    std::thread writer([&] {
        for (int n = 0; !is_done || n < 20; steps = ++n) {
            tree.emplace(n, "the value that belongs to " + std::to_string(n));
            table.emplace(n, "the value that belongs to " + std::to_string(n));
            list.push_back(n);
            deque.push_back(n);
            if (n >= 10) {
                tree.erase(n - 10);
                table.erase(n - 10);
                list.pop_front();
                deque.pop_front();
            }
            Run(deque.begin(), deque.end()).swap(vector);
        }
    });
    for (int n = 0; n < 1000; n++) {
        // Where the two share a processor, the writer must get its turns.
        for (int seen = steps; n % 50 == 0 && steps == seen;)
            std::this_thread::yield();
        watch(tree, table, list, deque, vector);
    }
    is_done = true;
    writer.join();
    watch(tree, table, list, deque, vector);
}

// Overwrites in turn each word from `start` on, unless it has that value already.
template <class Container>
static void spoil(void (*take)(const char *, const Container &), const Container &container,
                  const void *start, size_t count)
{
    auto *words = static_cast<uintptr_t *>(const_cast<void *>(start));
    for (size_t i = 0; i < count; i++) {
        uintptr_t kept = words[i];
        for (uintptr_t junk : {uintptr_t{0}, uintptr_t{0x7000dead0000}, ~uintptr_t{7}, kept + 1,
                               reinterpret_cast<uintptr_t>(words)}) {
            words[i] = junk;
            take("spoilt", container);
        }
        words[i] = kept;
    }
}

template <class Container>
static void break_up(void (*take)(const char *, const Container &), const Container &sound,
                     size_t link_count)
{
    take("none", sound);
    spoil(take, sound, &sound, sizeof sound / sizeof(uintptr_t));
    for (const auto &element : sound)
        spoil(take, sound, reinterpret_cast<const uintptr_t *>(&element) - link_count, link_count);

    alignas(Container) unsigned char bytes[sizeof(Container)];
    std::memset(bytes, 0xa8, sizeof bytes);
    take("not constructed", *reinterpret_cast<Container *>(bytes));
    auto *gone = new (bytes) Container(sound);
    unsigned char alive[sizeof bytes];
    std::memcpy(alive, bytes, sizeof bytes);
    gone->~Container();
    std::memcpy(bytes, alive, sizeof bytes);
    take("destroyed", *reinterpret_cast<Container *>(bytes));
}

static void broken()
{
#ifdef _LIBCPP_VERSION
    const size_t hashed_links = 2;
#else
    const size_t hashed_links = 1;
#endif
    break_up(take_tree, {1, 2, 3, 4, 5}, 4);
    break_up(take_list, {1, 2, 3, 4, 5}, 2);
    break_up(take_table, {{1, 1}, {2, 2}, {3, 3}, {4, 4}, {5, 5}}, hashed_links);
    break_up(take_deque, {1, 2, 3, 4, 5}, 0);

    std::forward_list<long> chain{1};
    auto **link = reinterpret_cast<void **>(&chain.front()) - 1;
    *link = link;
    take_chain("cycle", chain);
    *link = reinterpret_cast<void *>(0x7000dead0000);
    take_chain("wild", chain);
    *link = nullptr;
}

int main(int, char **argv)
{
    const std::map<std::string, void (*)()> ways = {
        {"sound", sound}, {"counted", counted}, {"changing", changing}, {"broken", broken}};
    ways.at(argv[1])();
    std::puts("done");
}
