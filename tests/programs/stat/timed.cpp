// Calls that take at least a known time.
#include <stdexcept>
#include <unistd.h>

#define TRACED extern "C" __attribute__((noipa))

TRACED int leaf(int ms)
{
    usleep(static_cast<useconds_t>(ms) * 1000);
    return ms;
}

TRACED int recursive(int depth)
{
    volatile int below = depth ? recursive(depth - 1) : leaf(20);
    return below;
}

TRACED int tail(int ms)
{
    return leaf(ms);
}

TRACED int thrower(int ms)
{
    leaf(ms);
    throw std::runtime_error("no");
}

TRACED int outer()
{
    int sum = recursive(4) + tail(10) + leaf(5);
    try {
        thrower(8);
    } catch (const std::runtime_error &) {
        sum++;
    }
    return sum;
}

int main()
{
    return outer() != 36;
}
