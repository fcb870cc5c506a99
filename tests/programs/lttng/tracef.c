// Has a tracepoint of its own.
#include <lttng/tracef.h>

__attribute__((noipa)) int work(int x)
{
    lttng_ust_tracef("inside %d", x);
    return x + 1;
}

int main(void)
{
    return work(6) != 7;
}
