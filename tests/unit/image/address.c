// Sorting by address and the index of a sorted array, against the plainest way to do each.
#include "image/address.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct numbered {
    size_t number;
    uint64_t address;
};

static void check(size_t count, uint64_t base, uint64_t mask)
{
    scoped_vec vec(struct numbered) items = {0};
    uint64_t random = count;
    for (size_t i = 0; i < count; i++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        vec_push(&items, (struct numbered){i, base + ((random ^ random >> 32) & mask)});
    }
    ADDRESS_SORT(&items);
    vec_each (item, &items)
        assert_true(item == items.items || item[-1].address < item->address ||
                    (item[-1].address == item->address && item[-1].number < item->number));

    struct address_index index;
    ADDRESS_INDEX_INIT(&index, &items);
    scoped_vec struct addresses questions = {0};
    vec_push(&questions, 0);
    vec_push(&questions, UINT64_MAX);
    vec_each (item, &items)
        for (uint64_t step = 0; step < 3; step++)
            vec_push(&questions, item->address + step - 1);
    vec_each (wanted, &questions)
        assert_int_equal(ADDRESS_INDEX_RANK(&index, &items, *wanted),
                         ADDRESS_RANK(items.items, items.count, *wanted));
    address_index_fini(&index);
}

static void sorts_stably_and_ranks(void **state)
{
    (void)state;
    static const size_t counts[] = {0, 1, 2, 3, 96, 97, 5000};
    static const uint64_t masks[] = {0, 0xf, 0xfffff0, 0xff000000000000ff, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        for (size_t k = 0; k < COUNT_OF(masks); k++) {
            check(counts[i], 0, masks[k]);
            check(counts[i], 0x401000, masks[k]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(sorts_stably_and_ranks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
