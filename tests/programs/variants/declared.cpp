// Classes that DWARF only declares, and types that hide something else from it.
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <system_error>
#include <tuple>
#include <vector>

#ifdef __clang__
#define TRACED __attribute__((noinline))
#else
#define TRACED __attribute__((noipa))
#endif

struct Handle;

struct Plugin {
    Plugin();
    virtual ~Plugin();
    int id = 1;
};

#ifdef WITHOUT_DWARF
Plugin::Plugin() = default;
Plugin::~Plugin() = default;
#else

struct Codec : Plugin {
    int rate = 48;
};

struct Timeout : std::runtime_error {
    Timeout() : std::runtime_error("too late")
    {
    }
    int seconds = 30;
};

struct Shape {
    virtual ~Shape() = default;
    int id = 1;
};

struct Circle : Shape {
    int r = 2;
};

struct Empty {
};

struct __attribute__((packed)) Key {
    int a, b;
    bool operator<(const Key &other) const
    {
        return a < other.a;
    }
};

template <class T> static void use(const T &value)
{
    asm volatile("" : : "r"(&value) : "memory");
}

// clang-format off
TRACED void take_error(const std::exception &error) { use(error); }
TRACED void take_timeout(const Timeout &error) { use(error); }
TRACED void take_plugin(Plugin *plugin, Handle *handle) { use(plugin); use(handle); }
TRACED void take_shapes(const std::vector<Shape *> &shapes) { use(shapes); }
TRACED void take_tuple(const std::tuple<char, Empty, long> &parts) { use(parts); }
TRACED void take_keys(const std::set<Key> &keys) { use(keys); }
TRACED void take_limit(std::optional<int> limit, int after) { use(limit); use(after); }
TRACED void take_text(const std::u16string &text) { use(text); }
// clang-format on

int main()
{
    take_error(Timeout());
    take_error(std::out_of_range("no such row"));
    take_error(std::system_error(2, std::generic_category(), "open"));
    take_error(std::bad_alloc());
    take_timeout(Timeout());
    Codec codec;
    take_plugin(&codec, reinterpret_cast<Handle *>(&codec));
    take_plugin(reinterpret_cast<Plugin *>(0x7000dead0000), nullptr);
    Circle circle;
    take_shapes({&circle, nullptr});
    take_tuple({'a', {}, 3});
    take_keys({{1, 2}, {3, 4}});
    take_limit(5, 6);
    take_text(u"ab");
}
#endif
