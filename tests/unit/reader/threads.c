// What a live session keeps of threads and processes that have ended.
#include "reader/threads.h"
#include "reader/calls.h"
#include "reader/pairing.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { SERVER = 1, MANY = 5000, FRAME = 0x1000 };

static uint64_t now_ns;
static int32_t last_ended; // all ids up to this one but the server's have ended
static size_t unfinished;

static uint64_t find_end(int32_t pid, int32_t tid)
{
    int32_t id = tid ? tid : pid;
    return id != SERVER && id <= last_ended ? now_ns : 0;
}

static void count_close(struct observer *observer, struct thread *thread, struct call *call,
                        const struct ending *ending)
{
    (void)observer, (void)thread, (void)call;
    unfinished += ending->kind == ENDING_UNFINISHED;
}

static struct observer counter = {.ops = &(const struct observer_ops){.close = count_close}};

static struct thread *find(struct pairing *pairing, int32_t pid, int32_t tid, uint64_t time_ns)
{
    return threads_find(pairing, 0, &(struct thread_ids){pid, tid, pid, tid}, time_ns);
}

// Ids from 2 to MANY start and end, one at a time.
static struct pairing serve(bool forks, bool leaves_call_open)
{
    struct pairing pairing = {.observer = &counter};
    unfinished = 0;
    for (int32_t id = SERVER + 1; id <= MANY; id++) {
        struct thread *thread = find(&pairing, forks ? id : SERVER, id, ++now_ns);
        assert_int_equal(thread->count, 0);
        if (leaves_call_open)
            calls_push(thread, FRAME, NULL, (uint64_t)id, now_ns);
        last_ended = id;
        threads_reap(&pairing, ++now_ns, find_end);
    }
    return pairing;
}

static void memory_is_bounded(void **state)
{
    (void)state;
    for (int mode = 0; mode < 4; mode++) {
        bool forks = mode & 1, leaves_call_open = mode & 2;
        struct pairing pairing = serve(forks, leaves_call_open);
        size_t most = PAIRING_ANCESTOR_THREADS + 2 + (leaves_call_open && !forks ? 256 : 0);
        assert_in_range(pairing.threads.count, 1, most);
        assert_in_range(pairing.processes.count, 1, PAIRING_ANCESTOR_THREADS + 2);
        pairing_finish(&pairing, now_ns);
        assert_int_equal(unfinished, leaves_call_open ? MANY - SERVER : 0);
        pairing_fini(&pairing);
    }
}

static void late_events_find_their_thread_and_reused_ids_a_new_one(void **state)
{
    (void)state;
    for (int forks = 0; forks < 2; forks++) {
        struct pairing pairing = serve(forks, false);
        int32_t id = MANY + 1, pid = forks ? id : SERVER;
        uint64_t start_ns = ++now_ns;
        struct thread *old = find(&pairing, pid, id, start_ns);
        calls_push(old, FRAME, NULL, 1, start_ns);
        last_ended = id;
        now_ns += 100;
        threads_reap(&pairing, start_ns + 1, find_end);
        assert_ptr_equal(find(&pairing, pid, id, start_ns + 2), old);
        assert_int_equal(old->count, 1);

        last_ended = MANY;
        struct thread *newcomer = find(&pairing, pid, id, ++now_ns);
        assert_ptr_not_equal(newcomer, old);
        threads_reap(&pairing, ++now_ns, find_end);
        assert_ptr_equal(find(&pairing, pid, id, ++now_ns), newcomer);
        assert_int_equal(newcomer->count, 0);
        pairing_fini(&pairing);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_is_bounded),
        cmocka_unit_test(late_events_find_their_thread_and_reused_ids_a_new_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
