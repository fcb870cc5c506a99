// Calls from thread_local destructors, and from key destructors in each of their rounds.
// build: c++ -O2 -g -pthread {src} -o {out}
// trace: work
// expect: work calls=710 returns=710
#include "../case.h"

#include <pthread.h>
#include <thread>

struct Farewell {
    int calls = 0;
    ~Farewell()
    {
        work_times(calls);
    }
};

static thread_local Farewell farewell;
static pthread_key_t key;

static void destroy(void *rounds_left)
{
    work_times(1);
    pthread_setspecific(key, (void *)((long)rounds_left - 1));
}

int main()
{
    pthread_key_create(&key, destroy);
    for (int i = 0; i < 50; i++) {
        std::thread([] {
            farewell.calls = 10;
            pthread_setspecific(key, (void *)4);
        }).join();
    }
    farewell.calls = 10;
}
