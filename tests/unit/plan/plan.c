// Plans for this very program, whose DWARF describes the functions below.
#include "plan/plan.h"

#include "plan/request.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

long sample(int first, long second);

__attribute__((noinline, used)) long sample(int first, long second)
{
    return first * second;
}

struct fixture {
    struct request request;
    struct image *image;
    struct plan *plan;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = xcalloc(1, sizeof *fixture);
    // cmocka takes SIGSEGV back before the test, so nothing can be left to load on demand.
    return error_discard(image_open("/proc/self/exe", &fixture->image)) ||
           !snapshot_load(image_snapshot(fixture->image), 0, UINT64_MAX);
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    if (fixture->plan)
        plan_free(fixture->plan);
    image_free(fixture->image);
    request_fini(&fixture->request);
    free(fixture);
    return 0;
}

static const struct object_plan *make_plan(struct fixture *fixture)
{
    const struct object_plan *result;
    assert_null(plan_new(&fixture->request, &fixture->plan));
    assert_null(plan_object(fixture->plan, fixture->image, true, &result));
    assert_null(plan_check(fixture->plan));
    return result;
}

static void test_a_filter_is_decided_as_early_as_it_can_be(void **state)
{
    struct fixture *fixture = *state;
    struct request *request = &fixture->request;
    request_push(request, &request_add(request, SELECTOR_FUNCTION, "sample")->settings.filters,
                 "$retval > second && $arg1 == 7");
    const struct probe *probe = make_plan(fixture)->probes.items;

    // The entry's part is plain enough to become machine code.
    const struct expr *filter = probe->on_hit->filter;
    assert_int_equal(filter->op, EXPR_EQUAL);
    assert_int_equal(filter->a->op, EXPR_REGISTER);
    assert_int_equal(filter->b->value, 7);
    assert_true(expr_contains(probe->on_return->filter, EXPR_SAVED));
    assert_int_equal(probe->on_hit->saved[0]->value, filter->a->value);
    assert_null(probe->on_hit->saved[1]);
}

static void test_a_copy_keeps_the_names_of_events(void **state)
{
    struct fixture *fixture = *state;
    struct request first = {0};
    request_name(&first, request_add(&first, SELECTOR_FUNCTION, "sample"), "call");
    request_name(&first, request_add(&first, SELECTOR_INSTRUCTION, "sample"), "spot");
    request_copy(&fixture->request, &first);
    request_fini(&first);

    const struct object_plan *result = make_plan(fixture);
    assert_int_equal(result->probes.count, 2);
    const struct probe *probes = result->probes.items;
    assert_string_equal(probes[0].on_hit->name, "call_entry");
    assert_string_equal(probes[0].on_return->name, "call_return");
    assert_string_equal(probes[0].on_hit->subject->name, "sample");
    assert_string_equal(probes[1].on_hit->name, "spot");
    assert_ptr_equal(probes[1].selector, &fixture->request.selectors.items[1]);
}

static void test_an_empty_session_has_no_probes(void **state)
{
    struct fixture *fixture = *state;
    fixture->request.has_no_default = true;
    assert_int_equal(make_plan(fixture)->probes.count, 0);
    assert_false(plan_covers_libraries(fixture->plan));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_a_filter_is_decided_as_early_as_it_can_be, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_a_copy_keeps_the_names_of_events, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_an_empty_session_has_no_probes, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
