// Which threads record after each `track` and `untrack`, and how the status says so.
#include "session/thread_filter.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cmocka.h>

#define scoped_filter __attribute__((cleanup(thread_filter_fini))) struct thread_filter

enum { NO_SUCH_ID = 0x7fffffff };

// Real ids must name threads that exist. The virtual ones are as in another PID namespace.
static struct thread_ids self, sibling, parent;
static pthread_barrier_t has_started;

static void *idle(void *unused)
{
    sibling = (struct thread_ids){.pid = getpid(), .tid = gettid(), .vpid = 7, .vtid = 8};
    prctl(PR_SET_NAME, "worker-1");
    pthread_barrier_wait(&has_started);
    pause();
    return unused;
}

static int find_threads(void **state)
{
    (void)state;
    self = (struct thread_ids){.pid = getpid(), .tid = getpid(), .vpid = 7, .vtid = 7};
    parent = (struct thread_ids){.pid = getppid(), .tid = getppid(), .vpid = 1, .vtid = 1};
    pthread_barrier_init(&has_started, NULL, 2);
    if (pthread_create(&(pthread_t){0}, NULL, idle, NULL))
        return -1;
    pthread_barrier_wait(&has_started);
    return 0;
}

static struct error *try_id(struct thread_filter *filter, enum command_verb verb, enum id_kind kind,
                            pid_t id, bool is_new)
{
    struct session_command command = {.verb = verb};
    command.ids[kind] = (struct command_ids){true, {.items = &id, .count = 1}};
    return thread_filter_apply(filter, &command, is_new);
}

static void track(struct thread_filter *filter, enum id_kind kind, pid_t id)
{
    assert_false(error_discard(try_id(filter, COMMAND_TRACK, kind, id, false)));
}

static void untrack(struct thread_filter *filter, enum id_kind kind, pid_t id)
{
    assert_false(error_discard(try_id(filter, COMMAND_UNTRACK, kind, id, false)));
}

// ID_KINDS stands for a bare --all.
static void apply_to_all(struct thread_filter *filter, enum command_verb verb, enum id_kind kind)
{
    struct session_command command = {.verb = verb, .is_all = true};
    if (kind != ID_KINDS)
        command.ids[kind].is_given = true;
    assert_false(error_discard(thread_filter_apply(filter, &command, false)));
}

static void choose_tid(struct thread_filter *filter, pid_t tid)
{
    struct session_command command = {.ids[ID_TID].ids = {.items = &tid, .count = 1}};
    thread_filter_choose(filter, &command, NULL);
}

enum { NONE = 0, SELF = 1, SIBLING = 2, PARENT = 4, ALL = 7 };

static int admitted(const struct thread_filter *filter)
{
    return thread_filter_admits(filter, self, NULL) * SELF +
           thread_filter_admits(filter, sibling, NULL) * SIBLING +
           thread_filter_admits(filter, parent, NULL) * PARENT;
}

static void assert_described(const struct thread_filter *filter, const char *processes,
                             const char *threads)
{
    scoped_strbuf text = {0};
    thread_filter_describe(filter, &text);
    scoped_free char *expected =
        xformat("Tracked processes: %s\nTracked threads: %s\n", processes, threads);
    assert_string_equal(strbuf_text(&text), expected);
}

static void a_zeroed_filter_admits_all(void **state)
{
    (void)state;
    scoped_filter filter = {0};
    assert_int_equal(admitted(&filter), ALL);
    assert_described(&filter, "all", "all");
}

static void each_kind_of_id_narrows_and_excepts(void **state)
{
    (void)state;
    const struct {
        enum id_kind kind;
        pid_t id;
        int named;
    } rows[] = {{ID_PID, self.pid, SELF | SIBLING},
                {ID_VPID, self.vpid, SELF | SIBLING},
                {ID_TID, self.tid, SELF},
                {ID_VTID, sibling.vtid, SIBLING}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        scoped_filter narrowed = {0};
        track(&narrowed, rows[i].kind, rows[i].id);
        assert_int_equal(admitted(&narrowed), rows[i].named);
        untrack(&narrowed, rows[i].kind, rows[i].id);
        assert_int_equal(admitted(&narrowed), NONE);

        scoped_filter excepted = {0};
        untrack(&excepted, rows[i].kind, rows[i].id);
        assert_int_equal(admitted(&excepted), ALL - rows[i].named);
        track(&excepted, rows[i].kind, rows[i].id);
        assert_int_equal(admitted(&excepted), ALL);
    }
}

static void a_thread_needs_its_process_too(void **state)
{
    (void)state;
    scoped_filter filter = {0};
    track(&filter, ID_VTID, sibling.vtid);
    track(&filter, ID_VTID, parent.vtid);
    untrack(&filter, ID_VPID, self.vpid);
    assert_int_equal(admitted(&filter), PARENT);
    assert_described(&filter, "all except vpid 7", "vtid 8, vtid 1");
}

static void the_last_entry_that_fits_decides(void **state)
{
    (void)state;
    scoped_filter filter = {0};
    track(&filter, ID_TID, sibling.tid);
    untrack(&filter, ID_VTID, sibling.vtid);
    assert_int_equal(admitted(&filter), NONE);
    track(&filter, ID_TID, sibling.tid);
    assert_int_equal(admitted(&filter), SIBLING);
}

static void a_new_process_narrows_nothing(void **state)
{
    (void)state;
    scoped_filter filter = {0};
    assert_false(error_discard(try_id(&filter, COMMAND_TRACK, ID_PID, parent.pid, true)));
    assert_int_equal(admitted(&filter), ALL);
}

static void all_forgets_the_entries(void **state)
{
    (void)state;
    scoped_filter filter = {0};
    track(&filter, ID_TID, self.tid);
    apply_to_all(&filter, COMMAND_UNTRACK, ID_TID);
    assert_int_equal(admitted(&filter), NONE);
    assert_described(&filter, "all", "none");
    apply_to_all(&filter, COMMAND_TRACK, ID_KINDS);
    assert_int_equal(admitted(&filter), ALL);
    apply_to_all(&filter, COMMAND_UNTRACK, ID_KINDS);
    assert_described(&filter, "none", "all");
    track(&filter, ID_PID, parent.pid);
    assert_int_equal(admitted(&filter), PARENT);
}

static void track_adds_to_the_choice_at_the_start(void **state)
{
    (void)state;
    scoped_filter filter = {0};
    choose_tid(&filter, self.tid);
    assert_int_equal(admitted(&filter), SELF);
    track(&filter, ID_VTID, sibling.vtid);
    assert_int_equal(admitted(&filter), SELF | SIBLING);
    untrack(&filter, ID_VTID, self.vtid);
    assert_int_equal(admitted(&filter), SIBLING);
    assert_described(&filter, "all", "those chosen at the start and vtid 8 except vtid 7");
    apply_to_all(&filter, COMMAND_TRACK, ID_TID);
    assert_int_equal(admitted(&filter), ALL);
    assert_described(&filter, "all", "all");
}

static void names_are_globs_and_are_looked_up(void **state)
{
    (void)state;
    scoped_filter filter = {0};
    const char *glob = "worker-?";
    bool has_met_name = false;
    thread_filter_choose(&filter,
                         &(struct session_command){.thread_names = {.items = &glob, .count = 1}},
                         &has_met_name);
    assert_false(thread_filter_admits(&filter, sibling, "worker-10"));
    assert_false(has_met_name);
    assert_true(thread_filter_admits(&filter, self, "worker-2"));
    assert_true(has_met_name);
    assert_int_equal(admitted(&filter), SIBLING);
}

static void an_entry_does_not_pass_to_the_next_owner_of_its_id(void **state)
{
    (void)state;
    scoped_filter filter = {0};
    untrack(&filter, ID_TID, self.tid);
    filter.threads.items[0].identity.start_time++;
    assert_int_equal(admitted(&filter), ALL);
}

static void wrong_ids_are_refused(void **state)
{
    (void)state;
    scoped_filter filter = {0};
    scoped(error) absent = try_id(&filter, COMMAND_UNTRACK, ID_TID, NO_SUCH_ID, false);
    assert_non_null(strstr(absent->message, "there is no thread"));
    scoped(error) thread = try_id(&filter, COMMAND_TRACK, ID_PID, sibling.tid, false);
    assert_non_null(strstr(thread->hint, "use --tid"));
    assert_int_equal(admitted(&filter), ALL);
}

static void a_frozen_filter_outlives_changes(void **state)
{
    (void)state;
    struct thread_filter filter = {0};
    choose_tid(&filter, self.tid);
    track(&filter, ID_TID, sibling.tid);
    scoped(thread_predicate) frozen = thread_filter_freeze(&filter);
    untrack(&filter, ID_TID, sibling.tid);
    thread_filter_fini(&filter);
    assert_true(frozen->admits(frozen, self, NULL));
    assert_true(frozen->admits(frozen, sibling, NULL));
    assert_false(frozen->admits(frozen, parent, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_zeroed_filter_admits_all),
        cmocka_unit_test(each_kind_of_id_narrows_and_excepts),
        cmocka_unit_test(a_thread_needs_its_process_too),
        cmocka_unit_test(the_last_entry_that_fits_decides),
        cmocka_unit_test(a_new_process_narrows_nothing),
        cmocka_unit_test(all_forgets_the_entries),
        cmocka_unit_test(track_adds_to_the_choice_at_the_start),
        cmocka_unit_test(names_are_globs_and_are_looked_up),
        cmocka_unit_test(an_entry_does_not_pass_to_the_next_owner_of_its_id),
        cmocka_unit_test(wrong_ids_are_refused),
        cmocka_unit_test(a_frozen_filter_outlives_changes),
    };
    return cmocka_run_group_tests(tests, find_threads, NULL);
}
