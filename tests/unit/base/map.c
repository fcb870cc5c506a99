// The hash map, against an array.
#include "base/map.h"

#include "../random.h"

#include <stdio.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { KEYS = 100 };

static void check_holds(const struct map *map, const uint64_t *keys, void *const *values)
{
    size_t count = 0, walked = 0;
    for (size_t i = 0; i < KEYS; i++) {
        assert_ptr_equal(map_get(map, keys[i]), values[i]);
        count += values[i] != NULL;
    }
    map_each (entry, map) {
        assert_ptr_equal(map_get(map, entry->number), entry->value);
        walked++;
    }
    assert_int_equal(map->count, count);
    assert_int_equal(walked, count);
}

// In small tables the runs of entries often wrap around the end, which a removal must follow.
static void numbers_come_and_go(void **state)
{
    (void)state;
    for (size_t round = random_rounds(100); round--;) {
        scoped_map map = {0};
        uint64_t keys[KEYS] = {0, UINT64_MAX};
        void *values[KEYS] = {0};
        for (size_t i = 2; i < KEYS; i++)
            keys[i] = random_bits() << 8 | i;
        uint32_t used = 1 + random_below(KEYS);
        for (uintptr_t step = 1; step < 300; step++) {
            uint32_t i = random_below(used);
            void *value = random_one_in(3) ? NULL : (void *)step;
            if (!value && random_one_in(2))
                assert_ptr_equal(map_remove(&map, keys[i]), values[i]);
            else
                map_put(&map, keys[i], value);
            values[i] = value;
            check_holds(&map, keys, values);
        }
    }
}

static void texts_are_copied(void **state)
{
    (void)state;
    scoped_map map = {0};
    char key[32];
    for (uintptr_t i = 1; i <= 1000; i++) {
        snprintf(key, sizeof key, "function_%u", (unsigned)i);
        map_put_text(&map, key, &map);
        map_put_text(&map, key, (void *)i);
    }
    assert_int_equal(map.count, 1000);
    map_each (entry, &map) {
        snprintf(key, sizeof key, "function_%u", (unsigned)(uintptr_t)entry->value);
        assert_string_equal(entry->bytes, key);
        assert_ptr_equal(map_get_text(&map, key), entry->value);
    }
    assert_null(map_get_text(&map, "function_"));
    map_fini(&map);
    assert_null(map_get_text(&map, key));
}

static void zeros_count_in_a_key(void **state)
{
    (void)state;
    static char zeros[20];
    scoped_map map = {0};
    for (size_t length = 0; length < sizeof zeros; length++)
        map_put_bytes(&map, zeros, length, zeros + length);
    for (size_t length = 0; length < sizeof zeros; length++)
        assert_ptr_equal(map_get_bytes(&map, zeros, length), zeros + length);
}

// No two keys that collide are known, so this changes a stored key under its hash.
static void an_equal_hash_is_not_enough(void **state)
{
    (void)state;
    scoped_map map = {0};
    map_put_text(&map, "key", &map);
    map_next(&map, NULL)->bytes[2] = 'g';
    assert_null(map_get_text(&map, "key"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_come_and_go),
        cmocka_unit_test(texts_are_copied),
        cmocka_unit_test(zeros_count_in_a_key),
        cmocka_unit_test(an_equal_hash_is_not_enough),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
