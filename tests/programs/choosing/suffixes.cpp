// Names that end alike.
#include <unistd.h>

#define TRACED __attribute__((noipa))

volatile int sink;

namespace testing
{
struct Test {
    TRACED void Run(int times)
    {
        sink = times;
    }
    TRACED void Run(int times) const
    {
        sink = -times;
    }
    TRACED int getpid()
    {
        return 1;
    }
    TRACED int getppid()
    {
        return 2;
    }
    __attribute__((always_inline)) void Tiny(int size)
    {
        sink = size;
    }
};
struct UnitTest {
    TRACED void Run()
    {
        sink = 2;
    }
};
template <typename T> struct Box {
    TRACED void put(T value)
    {
        sink = value;
    }
};
TRACED void start()
{
    sink = 3;
}
namespace
{
inline __attribute__((always_inline)) void hidden(int depth)
{
    sink = depth;
}
} // namespace
} // namespace testing

TRACED void start()
{
    sink = 4;
}

int main()
{
    testing::Test test;
    test.Run(1);
    static_cast<const testing::Test &>(test).Run(2);
    test.Tiny(5);
    testing::hidden(6);
    testing::UnitTest().Run();
    testing::Box<int>().put(7);
    testing::start();
    start();
    return test.getpid() + test.getppid() != 3 || !getpid();
}
