// std::string (inline and on the heap) and std::string_view as arguments, members and results.
// build: {cxx} -std=c++17 {opt} -g {src} -o {out}
// trace: length consume repeat drop_prefix greet
// call: length {"s": "short"} -> 5
// call: length {"s": "long enough to live on the heap"} -> 31
// call: length {"s": "a\u0000b"} -> 3
// call: consume {"before": 1, "s": "by value", "after": 2} -> 11
// call: repeat {"s": "abc", "times": 8} -> "abcabcabcabcabcabcabcabc"
// call: drop_prefix {"view": "hello", "n": 2} -> "llo"
// call: greet {"user": {"name": "ada", "age": 36}} -> "hi ada"
#include <cstdio>
#include <string>
#include <string_view>

#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa))
#endif

struct User {
    std::string name;
    int age;
};

KEEP size_t length(const std::string &s)
{
    printf("[%s]\n", s.c_str());
    return s.size();
}
KEEP int consume(int before, std::string s, int after)
{
    printf("%d %s %d\n", before, s.c_str(), after);
    return before + int(s.size()) + after;
}
KEEP std::string repeat(const char *s, int times)
{
    printf("%s %d\n", s, times);
    std::string result;
    while (times--)
        result += s;
    return result;
}
KEEP std::string_view drop_prefix(std::string_view view, size_t n)
{
    printf("%.*s %zu\n", int(view.size()), view.data(), n);
    return view.substr(n);
}
KEEP std::string greet(const User &user)
{
    printf("%s %d\n", user.name.c_str(), user.age);
    return "hi " + user.name;
}

int main()
{
    printf("= %zu\n", length("short"));
    printf("= %zu\n", length("long enough to live on the heap"));
    printf("= %zu\n", length(std::string("a\0b", 3)));
    printf("= %d\n", consume(1, "by value", 2));
    printf("= %s\n", repeat("abc", 8).c_str());
    printf("= %zu\n", drop_prefix(std::string_view("hello, world", 5), 2).size());
    printf("= %s\n", greet({"ada", 36}).c_str());
}
