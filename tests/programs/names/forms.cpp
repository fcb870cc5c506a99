// Values that have a symbolic form, and texts that are not UTF-8.
#include <string>
#include <vector>

#define TRACED __attribute__((noipa))

enum Mode { READ = 1, WRITE = 2, BOTH = 3, APPEND = 4, SYNC = 16 };
enum class Wide : int { LOW = 1, HIGH = -2147483647 - 1 };
enum Color { RED, GREEN, BLUE };
enum Step { FIRST = 1, SECOND, THIRD, FOURTH };

struct Request {
    Mode mode;
    const char *path;
    std::vector<std::string> parts;
};

namespace app
{
TRACED void on_done(int)
{
}
} // namespace app

TRACED Mode choose(Mode mode)
{
    return mode;
}
TRACED void others(Wide wide, Color color, Step step, void (*done)(int))
{
}
TRACED const char *send(const Request &request, const char *text)
{
    return text;
}

int main()
{
    for (int mode : {5, 3, 0, 64, 2 + 16 + 64 + 8})
        choose(Mode(mode));
    others(Wide(-2147483647), Color(3), Step(5), app::on_done);
    send({Mode(6), "\xfe\x80", {"fine \xc3\xa9", std::string("\0\xff", 2)}}, "a\xc0");
    send({READ, "ok", {}}, "ok");
}
