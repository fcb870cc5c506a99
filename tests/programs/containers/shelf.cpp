#include "shelf.h"

#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")
#define TAKE(name, ...)                                                                            \
    void name(const char *harm, const __VA_ARGS__ &value)                                          \
    {                                                                                              \
        USE(harm);                                                                                 \
        USE(&value);                                                                               \
    }

void look(int id, const Stock *stock)
{
    USE(id);
    USE(stock);
}

void count(const Names &names, const std::tuple<int, std::chrono::seconds> &extra)
{
    USE(&names);
    USE(&extra);
}

void watch(const Names &tree, const std::unordered_map<int, std::string> &table,
           const std::list<int> &list, const std::deque<int> &deque, const Run &vector)
{
    USE(&tree);
    USE(&table);
    USE(&list);
    USE(&deque);
    USE(&vector);
}

TAKE(take_tree, std::set<long>)
TAKE(take_list, std::list<long>)
TAKE(take_chain, std::forward_list<long>)
TAKE(take_table, std::unordered_map<long, long>)
TAKE(take_deque, std::deque<long>)

void take_many(const std::vector<std::shared_ptr<std::string>> &value)
{
    USE(&value);
}

// A compiler describes the types inside a container only where some code uses them.
int first_x(const Stock &stock)
{
    return stock.places.begin()->second.begin()->second->x;
}
