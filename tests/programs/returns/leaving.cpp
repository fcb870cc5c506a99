// Calls that end in other ways than a return. Each waits a moment first.
#include "../../cases/case.h"

#include <csetjmp>
#include <exception>
#include <stdexcept>

enum { WAIT_US = 30000 };

namespace app
{
template <typename T> struct Failure {
};
} // namespace app

static jmp_buf recovery;

TRACED void tidy()
{
    usleep(10 * WAIT_US);
}

struct Guard {
    ~Guard()
    {
        tidy();
    }
};

TRACED void fail(int way)
{
    usleep(WAIT_US);
    if (way == 0)
        throw std::runtime_error("failed");
    if (way == 1)
        throw app::Failure<int>();
    if (way == 2)
        std::rethrow_exception(std::make_exception_ptr(42));
    if (way == 3)
        longjmp(recovery, 1);
}

TRACED void guarded(int way)
{
    Guard guard;
    fail(way);
}

TRACED int serve(int way)
{
    try {
        if (!setjmp(recovery))
            way ? fail(way) : guarded(way);
    } catch (...) {
        return way;
    }
    return way;
}

int main()
{
    for (int way = 0; way < 4; way++)
        CHECK(serve(way) == way);
}
