// LTTng-UST unregisters a thread in the destructor of a key, under locks that an event would wait
// for to register it again. So that destructor must run under the guard.
//
// Destructors run in the order of their keys, for up to four rounds. One key of graft's is made
// just before LTTng-UST's, and holds its value until the guard is up; one made just after lowers
// the guard. If the program brought LTTng-UST, both come after its key, and the guard is up for a
// whole round.
#include "ust_provider/library.h"

#include <limits.h>
#include <lttng/urcu/static/urcu-ust.h>
#include <pthread.h>

enum { HANDING_BACK_ROUND = 3 }; // late, so that few of the program's destructors are left

static pthread_key_t key_before, key_after;
static pthread_key_t ust_key; // LTTng-UST's, plus 1; 0 until it is found
static int key_count;

static void hand_back(void *reader)
{
    static THREAD_LOCAL int round;
    guard = PROVIDER_GUARD_ALL;
    if (++round < HANDING_BACK_ROUND) {
        pthread_setspecific(key_before, reader);
        guard = 0;
        return;
    }
    pthread_setspecific(ust_key - 1, reader);
    pthread_setspecific(key_after, reader);
}

static void lower_guard(void *reader)
{
    if (pthread_getspecific(ust_key - 1)) {
        pthread_setspecific(key_after, reader);
        return;
    }
    is_greeted = false;
    guard = 0;
}

// Ahead of the constructors in LTTng-UST's headers, which set off the one that makes its key.
__attribute__((constructor(101))) static void init(void)
{
    key_count += pthread_key_create(&key_before, hand_back) == 0;
}

void thread_exit_start(void)
{
    key_count += pthread_key_create(&key_after, lower_guard) == 0;
}

void thread_exit_take_over(void)
{
    void *reader = URCU_TLS(lttng_ust_urcu_reader);
    for (pthread_key_t key = 0; !ust_key && key < PTHREAD_KEYS_MAX; key++)
        if (pthread_getspecific(key) == reader)
            ust_key = key + 1;
    if (key_count == 2 && ust_key && pthread_setspecific(key_before, reader) == 0)
        pthread_setspecific(ust_key - 1, NULL);
}
