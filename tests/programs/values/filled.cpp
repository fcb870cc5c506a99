// Objects that are filled, though no instruction of the functions that take them reads them.
// lint: -std=c++17
#include <cstdio>
#include <cstring>
#include <deque>
#include <string>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unordered_map>
#include <vector>

#define NOINLINE __attribute__((noinline))
#define USE(value) asm volatile("" : : "r"(&(value)) : "memory")

volatile long sink;
volatile int one = 1;
void (*volatile unknown)(const void *) = [](const void *) {};

struct Pair {
    long first, second;
};

struct Options {
    long level, spare[20], depth;
};

// clang-format off
NOINLINE void take_pushed(const std::vector<int> &numbers) { USE(numbers); sink = 1; }
NOINLINE void take_table(const std::unordered_map<int, int> &table) { USE(table); sink = 2; }
NOINLINE void take_queue(const std::deque<int> &queue) { USE(queue); sink = 3; }
NOINLINE void take_wide(std::u16string text) { USE(text); sink = 4; }
NOINLINE void take_forwarded(const std::string &text) { unknown(&text); sink = 5; }
NOINLINE void take_scanned(const Pair &pair) { USE(pair); sink = 6; }
NOINLINE void take_timer(const itimerval &timer) { USE(timer); sink = 7; }
NOINLINE void read_depth(const Options *options) { sink = options->depth; }

int main()
{
    int n = one;
    std::vector<int> numbers;
    for (int i = 0; i < 2 + one; i++) numbers.push_back(i);
    take_pushed(numbers);
    take_table({{n, 2}});
    take_queue({n, 3});
    take_wide(u"ab");
    take_forwarded(std::string(static_cast<size_t>(n) + 1, 'x'));
    Pair pair;
    if (sscanf("7 8", "%ld %ld", &pair.first, &pair.second) == 2) take_scanned(pair); // NOLINT
    itimerval timer;
    long call = SYS_getitimer;
    asm volatile("syscall" : "+a"(call) : "D"(ITIMER_REAL), "S"(&timer) : "rcx", "r11", "memory");
    take_timer(timer);
    Options options;
    memset(&options, 0, sizeof options);
    read_depth(&options);
}
// clang-format on
