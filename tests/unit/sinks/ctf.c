// What the CTF sink leaves on disk, as graft's reader finds it.
#include "sinks/ctf.h"

#include "abi/packet.h"
#include "base/file.h"
#include "reader/trace.h"
#include "sinks/folder.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmocka.h>

static const struct event_class tick = {
    .kind = EVENT_PROBE, .name = "tick", .subject = &(const struct subject){.name = "tick"}};

struct scene {
    struct observer observer;
    char folder[32];
    struct sink *sink;
    uint64_t events, lost, last_ns;
};

static int set_up(void **state)
{
    struct scene *scene = *state = xcalloc(1, sizeof *scene);
    snprintf(scene->folder, sizeof scene->folder, "/tmp/graft-test-XXXXXX");
    assert_non_null(mkdtemp(scene->folder));
    assert_null(ctf_sink_new(scene->folder, &(struct ctf_options){0}, &scene->sink));
    assert_null(scene->sink->ops->declare(scene->sink, 0, &tick));
    return 0;
}

static int tear_down(void **state)
{
    scoped_free struct scene *scene = *state;
    sink_free(scene->sink);
    struct folder folder = {.is_new = true};
    assert_null(folder_lock(&folder, scene->folder));
    assert_null(folder_remove(&folder));
    folder_fini(&folder);
    return 0;
}

// A packet of two events.
static struct error *put(struct scene *scene, int32_t tid, uint64_t begin_ns, uint64_t end_ns,
                         uint64_t lost)
{
    uint8_t bytes[2 * sizeof(struct packet_extended_header)];
    struct packet_event first = {.time_ns = begin_ns}, second = {.time_ns = end_ns};
    uint8_t *end = packet_put_header(bytes, &(struct packet_event){0}, &first);
    end = packet_put_header(end, &first, &second);
    return scene->sink->ops->write(scene->sink, &(struct packet){.thread = {1, tid, 1, tid},
                                                                 .begin_ns = begin_ns,
                                                                 .end_ns = end_ns,
                                                                 .lost = lost,
                                                                 .event_count = 2,
                                                                 .bytes = bytes,
                                                                 .size = (size_t)(end - bytes)});
}

static void count_event(struct observer *observer, struct thread *thread, const struct event *event)
{
    (void)thread;
    struct scene *scene = (struct scene *)observer;
    assert_true(event->time_ns >= scene->last_ns);
    scene->last_ns = event->time_ns;
    scene->events++;
}

static void count_loss(struct observer *observer, struct thread *thread, uint64_t time_ns,
                       uint64_t count)
{
    (void)thread;
    (void)time_ns;
    ((struct scene *)observer)->lost += count;
}

static void finish_and_read(struct scene *scene, uint64_t unwritten)
{
    static const struct observer_ops ops = {.note = count_event, .lose = count_loss};
    assert_null(scene->sink->ops->finish(scene->sink, unwritten));
    scene->observer.ops = &ops;
    scoped_trace trace = {
        .folders = &(struct strings){.items = (const char *[]){scene->folder}, .count = 1}};
    assert_null(trace_read(&trace, &scene->observer));
    assert_null(trace.damage);
    assert_null(trace.incomplete);
}

static size_t count_files(const struct scene *scene)
{
    scoped_arena arena = {0};
    scoped_vec struct strings names = {0};
    assert_null(file_list_folder(scene->folder, &arena, &names));
    return names.count;
}

static struct rlimit lower_limit(unsigned resource, rlim_t value)
{
    struct rlimit before;
    assert_return_code(getrlimit(resource, &before), 0);
    assert_return_code(setrlimit(resource, &(struct rlimit){value, before.rlim_max}), 0);
    return before;
}

static void short_threads_share_files(void **state)
{
    struct scene *scene = *state;
    size_t before = count_files(scene);
    for (uint64_t i = 1; i <= 5000; i++)
        assert_null(put(scene, (int32_t)i, 10 * i, 10 * i + 25, 0));
    finish_and_read(scene, 0);
    assert_int_equal(scene->events, 10000);
    assert_int_equal(count_files(scene) - before, 3);
}

static void live_threads_need_few_descriptors(void **state)
{
    struct scene *scene = *state;
    struct rlimit before = lower_limit(RLIMIT_NOFILE, 80);
    for (uint64_t round = 1; round <= 3; round++)
        for (uint64_t i = 1; i <= 300; i++)
            assert_null(put(scene, (int32_t)i, 1000 * round + i, 1000 * round + 900 - i, i == 7));
    finish_and_read(scene, 0);
    setrlimit(RLIMIT_NOFILE, &before);
    assert_int_equal(scene->events, 1800);
    assert_int_equal(scene->lost, 3);
}

static void a_failed_write_is_cut_back_and_counted(void **state)
{
    struct scene *scene = *state;
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit before = lower_limit(RLIMIT_FSIZE, 10000);
    uint64_t written = 0;
    while (!error_discard(put(scene, 1, 10 * written + 1, 10 * written + 2, 0)))
        written++;
    finish_and_read(scene, 42);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_int_equal(written, 10000 / 102);
    assert_int_equal(scene->events, 2 * written);
    assert_int_equal(scene->lost, 42);
}

static void only_an_empty_trace_is_removed(void **state)
{
    struct scene *scene = *state;
    scoped_free char *inner = xformat("%s/inner", scene->folder);
    scoped(sink) unused = NULL;
    assert_null(ctf_sink_new(inner, &(struct ctf_options){0}, &unused));
    assert_true(ctf_sink_remove_if_empty(unused));
    assert_int_equal(access(inner, F_OK), -1);

    assert_null(put(scene, 1, 1, 2, 0));
    assert_false(ctf_sink_remove_if_empty(scene->sink));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(short_threads_share_files, set_up, tear_down),
        cmocka_unit_test_setup_teardown(live_threads_need_few_descriptors, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_failed_write_is_cut_back_and_counted, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_an_empty_trace_is_removed, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
