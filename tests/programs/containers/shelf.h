// The functions of a library that take containers. They do nothing, so any object may be passed.
#pragma once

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
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

enum class Color { Red, Green };
struct Point {
    int x, y;
};
struct ByLength {
    bool operator()(const std::string &a, const std::string &b) const
    {
        return a.size() < b.size();
    }
};

struct Stock {
    std::map<std::string, int> counts;
    std::map<long, std::string, std::greater<>> names;
    std::map<std::string, int, ByLength> by_length;
    std::map<unsigned long, std::map<Color, std::shared_ptr<Point>>> places;
    std::unordered_map<std::string, std::vector<int>> lots;
    std::set<int> sizes;
    std::list<std::string> log;
    std::forward_list<int> chain;
    std::deque<long> line;
    std::queue<int> waiting;
    std::vector<bool> flags;
    std::bitset<200> mask;
    std::pair<int, std::string> best;
    std::tuple<char, double, std::string> record;
    std::filesystem::path path;
    std::wstring wide;
    std::u16string utf16;
    std::chrono::milliseconds timeout;
    std::chrono::time_point<std::chrono::system_clock, std::chrono::milliseconds> since;
    std::atomic<int> users;
};

using Names = std::map<int, std::string>;

// It spoils what is freed, and hands out the same place again only much later.
template <class T> struct Onward {
    using value_type = T;
    T *allocate(size_t)
    {
        static T places[1 << 16][16];
        static uint16_t next;
        return places[next++];
    }
    void deallocate(T *place, size_t count)
    {
        while (count)
            place[--count] = -1;
    }
    bool operator==(Onward) const
    {
        return true;
    }
    bool operator!=(Onward) const
    {
        return false;
    }
};

using Run = std::vector<int, Onward<int>>;

void look(int id, const Stock *stock);
void count(const Names &names, const std::tuple<int, std::chrono::seconds> &extra);
void watch(const Names &tree, const std::unordered_map<int, std::string> &table,
           const std::list<int> &list, const std::deque<int> &deque, const Run &vector);
void take_tree(const char *harm, const std::set<long> &value);
void take_list(const char *harm, const std::list<long> &value);
void take_chain(const char *harm, const std::forward_list<long> &value);
void take_table(const char *harm, const std::unordered_map<long, long> &value);
void take_deque(const char *harm, const std::deque<long> &value);
void take_many(const std::vector<std::shared_ptr<std::string>> &value);
