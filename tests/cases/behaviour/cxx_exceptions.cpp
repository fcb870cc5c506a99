// C++ exceptions thrown and rethrown through traced frames, with destructors that make calls.
// build: c++ -O2 -g {src} -o {out}
// trace: thrower guarded rethrower catcher cleanup
// expect: thrower calls=1000 returns=500
// expect: guarded calls=1000 returns=500
// expect: rethrower calls=1000 returns=500
// expect: catcher calls=1000 returns=1000
// expect: cleanup calls=1000 returns=1000
#include <cstdio>
#include <stdexcept>

#define TRACED extern "C" __attribute__((noipa))

static int cleanups, rethrows;

TRACED void cleanup()
{
    cleanups++;
}

struct Guard {
    ~Guard()
    {
        cleanup();
    }
};

TRACED int thrower(int i)
{
    if (i % 2)
        throw std::runtime_error("odd");
    return 0;
}

TRACED int guarded(int i)
{
    Guard guard;
    return thrower(i);
}

TRACED int rethrower(int i)
{
    try {
        return guarded(i);
    } catch (...) {
        rethrows++;
        throw;
    }
}

TRACED int catcher(int i)
{
    try {
        return rethrower(i);
    } catch (const std::runtime_error &error) {
        return error.what()[0] == 'o';
    }
}

int main()
{
    int caught = 0;
    for (int i = 0; i < 1000; i++)
        caught += catcher(i);
    std::printf("caught %d, rethrown %d, cleanups %d\n", caught, rethrows, cleanups);
    return caught != 500 || rethrows != 500 || cleanups != 1000;
}
