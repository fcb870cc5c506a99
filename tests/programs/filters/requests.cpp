// Calls that differ in one value each. `id` tells them apart.
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <string>
#include <tuple>
#include <unistd.h>
#include <vector>

#ifndef NAP_US
#define NAP_US 0
#endif
#define KEEP extern "C" __attribute__((noipa))

enum class Method { Get, Put = 5 };
struct Request {
    int id;
    struct {
        const char *data;
        size_t len;
    } buf;
    char host[8];
    unsigned urgent : 1;
    short ports[2];
    Request *next;
};
struct Index {
    std::map<std::string, std::deque<int>> by_name;
    std::map<int, std::tuple<int, std::wstring>> by_id;
};
struct Tag {
    char code[4];
    int weight;
};

int served;
Index *lookup;

KEEP long numbers(int id, signed char small, unsigned flags, double ratio, float share)
{
    return id * 10 + (small < 0) + (flags > 100) + (ratio > 100) + (share > 100) - 20;
}
KEEP int texts(int id, const char *path, const std::string &name, Tag tag)
{
    return id + !path + name.empty() + tag.weight;
}
KEEP int serve(int id, Request *req, Method method, const std::vector<int> &codes)
{
    served++;
    return id + !req + int(method) + int(codes.size());
}
KEEP long fill(int id, char *buf)
{
    if (id == 2) {
        errno = ENOENT;
        return -1;
    }
    std::strcpy(buf, "abcdef");
    return id + 1;
}
KEEP long wide(long id, long a, long b, long c, long d, long e, long on_stack)
{
    *(volatile long *)&on_stack += a + b + c + d + e;
    return id;
}
KEEP int nap(int id)
{
    return usleep(id == 2 ? NAP_US : 0);
}
KEEP int descend(int id)
{
    return id < 4 ? descend(id + 1) * id + served : 0;
}

int main()
{
    long sum = numbers(1, -1, 0x0f, 0.5, 1.5f);
    sum += numbers(2, 7, 0xf0, -2.5, 0);
    sum += numbers(3, 127, 0xffffffff, 1e9, -0.25f);
    sum += texts(1, "/etc/passwd", "ann", {"ab", 1});
    sum += texts(2, "a*b\\\"c.log", std::string(40, 'x') + "end", {{'w', 'x', 'y', 'z'}, 2});
    sum += texts(3, nullptr, "", {"", 3});
    Request last = {20, {"world", 3}, "beta", 1, {443, 8443}, nullptr};
    Request first = {10, {"hello", 5}, "alpha", 0, {80, 8080}, &last};
    sum += serve(1, &first, Method::Get, {200, 404});
    sum += serve(2, &last, Method::Put, {500});
    sum += serve(3, nullptr, Method::Put, {});
    char buf[16] = "";
    for (int id = 1; id <= 3; id++)
        sum += fill(id, buf) + wide(id, id, id, id, id, id, 100 * id);
    for (int id = 1; id <= 3; id++)
        sum += nap(id);
    std::printf("%ld\n", sum + descend(1));
}
