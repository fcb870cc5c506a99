// Does what each character of its input says, and then prints it with "done".
#include "../../cases/case.h"

#include <dlfcn.h>
#include <stdexcept>

static char next_order()
{
    char order = 0;
    CHECK(read(STDIN_FILENO, &order, 1) >= 0);
    return order;
}

static KEEP long await_order(long x)
{
    dprintf(STDOUT_FILENO, "lingering %ld\n", x);
    if (next_order() == 't')
        throw std::runtime_error("thrown");
    return x + 1;
}

TRACED long linger(long x)
{
    JUMP_TO(await_order, x);
}

static void obey(char order, long count)
{
    if (order == 'w')
        work_times(10);
    if (order == 'l') {
        try {
            CHECK(linger(count) == count + 1);
        } catch (const std::runtime_error &) {
            dprintf(STDOUT_FILENO, "caught\n");
        }
    }
    if (order == 'd') {
        void *library = dlopen("./plugin.so", RTLD_NOW);
        CHECK(reinterpret_cast<long (*)(long)>(dlsym(library, "hammered_loaded"))(6) == 42);
    }
    // The child takes the orders from here on.
    pid_t child = order == 'f' ? fork() : 0;
    if (child) {
        dprintf(STDOUT_FILENO, "child %d\n", child);
        expect_success_of(child);
        _exit(0);
    }
}

int main()
{
    dprintf(STDOUT_FILENO, "ready\n");
    long count = 0;
    for (char order; (order = next_order());) {
        obey(order, ++count);
        dprintf(STDOUT_FILENO, "done %ld\n", count);
    }
}
