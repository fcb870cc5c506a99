// What the consumer tells of pointers gives a reader the right name, or none.
#include "consumer/pointer_names.h"

#include "fixture.h"
#include "reader/address_names.h"

enum { PROGRAM_AT = 0x10000, PLUGIN_AT = 0x20000, SYMBOL_AT = 0x100 };
enum { PARENT = 1 << 23, CHILD }; // no process has such an id

struct world {
    struct sink sink;
    struct pointer_names names;
    struct address_names reader;
    struct symbol_index program, red, blue;
    struct indexed_symbol symbols[3];
};

static struct error *name_symbol(struct sink *sink, const struct symbol_name *symbol)
{
    address_names_add_symbol(&((struct world *)sink)->reader, symbol);
    return NULL;
}

static struct error *note_mapping(struct sink *sink, const struct object_mapping *mapping)
{
    address_names_add_mapping(&((struct world *)sink)->reader, mapping);
    return NULL;
}

// Each file has one symbol. That of blue lies after the others'.
static int set_up(void **state)
{
    static const struct sink_ops ops = {.name_symbol = name_symbol, .note_mapping = note_mapping};
    static const char *const names[] = {"main", "red", "blue"};
    struct world *world = *state = xcalloc(1, sizeof *world);
    world->sink.ops = &ops;
    struct symbol_index *files[] = {&world->program, &world->red, &world->blue};
    for (uint32_t i = 0; i < COUNT_OF(files); i++) {
        world->symbols[i] =
            (struct indexed_symbol){i == 2 ? 2 * SYMBOL_AT : SYMBOL_AT, 8, .name = names[i]};
        *files[i] = (struct symbol_index){&world->symbols[i], 1, .number = i + 1, .end = 0x1000,
                                          .is_sorted = true};
    }
    return 0;
}

static int tear_down(void **state)
{
    struct world *world = *state;
    address_spaces_fini(&world->names.spaces);
    address_names_fini(&world->reader);
    free(world);
    return 0;
}

// The map gets the number of its plugin.
static void load(struct world *world, int32_t pid, struct symbol_index *plugin, uint64_t unload_ns,
                 uint64_t time_ns)
{
    struct load_change change = {.pid = pid, .number = plugin->number};
    vec_push(&change.map, (struct loaded_object){&world->program, PROGRAM_AT});
    vec_push(&change.map, (struct loaded_object){plugin, PLUGIN_AT});
    address_spaces_change(&world->names.spaces, &change, time_ns, unload_ns);
}

static const char *name_of(struct world *world, int32_t pid, uint64_t time_ns, uint64_t remote_addr)
{
    assert_null(pointer_names_tell_ends(&world->names, &world->sink));
    struct address_space *space = map_get(&world->names.spaces.by_pid, (uint32_t)pid);
    if (space && !(time_ns >= space->settled_ns &&
                   pointer_names_is_settled(&world->names, space->version, remote_addr)))
        assert_null(pointer_names_tell(&world->names, &world->sink, space, time_ns, remote_addr));
    const struct symbol_name *symbol =
        address_names_find(&world->reader, pid, time_ns, remote_addr, &(uint64_t){0});
    return symbol ? symbol->name : "";
}

enum { MAIN = PROGRAM_AT + SYMBOL_AT, RED = PLUGIN_AT + SYMBOL_AT, BLUE = RED + SYMBOL_AT };

static void a_name_holds_only_while_its_object_is_loaded(void **state)
{
    struct world *world = *state;
    load(world, PARENT, &world->red, 10, 10);
    assert_string_equal(name_of(world, PARENT, 15, RED), "red");
    assert_string_equal(name_of(world, PARENT, 15, BLUE), "");
    assert_string_equal(name_of(world, PARENT, ANY_TIME, RED), "red");
    load(world, PARENT, &world->blue, 20, 30);
    assert_string_equal(name_of(world, PARENT, 35, BLUE), "blue");
    assert_string_equal(name_of(world, PARENT, 35, RED), "");
    assert_string_equal(name_of(world, PARENT, 25, RED), "");
    assert_string_equal(name_of(world, PARENT, 19, RED), "red");
    assert_string_equal(name_of(world, PARENT, ANY_TIME, RED), "");
    assert_string_equal(name_of(world, PARENT, ANY_TIME, MAIN), "main");

    address_spaces_doubt(&world->names.spaces, PARENT, 40);
    assert_string_equal(name_of(world, PARENT, 45, BLUE), "");
    assert_string_equal(name_of(world, PARENT, 45, MAIN), "main");
}

static void a_child_may_load_before_its_thread_is_found(void **state)
{
    struct world *world = *state;
    load(world, PARENT, &world->red, 10, 10);
    load(world, CHILD, &world->blue, 30, 40);
    address_spaces_inherit(&world->names.spaces, CHILD, world->red.number, 20);
    assert_string_equal(name_of(world, CHILD, 25, RED), "red");
    assert_string_equal(name_of(world, CHILD, 45, RED), "");
    assert_string_equal(name_of(world, CHILD, 45, BLUE), "blue");

    // Another child gets the same id.
    address_spaces_inherit(&world->names.spaces, CHILD, world->red.number, 50);
    assert_string_equal(name_of(world, CHILD, 55, RED), "red");
    assert_string_equal(name_of(world, CHILD, 55, BLUE), "");
}

static void memory_stays_bounded(void **state)
{
    struct world *world = *state;
    struct address_spaces *spaces = &world->names.spaces;
    for (uint64_t ns = 1; ns <= 3 * (uint64_t)SPACE_MAX_UNLOADED; ns++)
        load(world, PARENT, ns % 2 ? &world->red : &world->blue, ns, ns);
    const struct address_space *parent = map_get(&spaces->by_pid, PARENT);
    assert_int_equal(parent->count, SPACE_MAX_UNLOADED + 2);

    for (int32_t pid = CHILD; pid < CHILD + 30000; pid++) {
        uint64_t ns = (uint64_t)pid;
        address_spaces_inherit(spaces, pid, world->red.number, ns);
        if (address_spaces_are_many(spaces))
            address_spaces_purge(spaces, &(struct map){0}, ns);
        address_names_purge(&world->reader, ns);
        assert_string_equal(name_of(world, pid, ns, RED), "red");
        assert_in_range(spaces->by_pid.count, 1, 3 * SPACES_ENDED_AT_LEAST);
        assert_in_range(world->reader.processes.count, 1, 6000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_name_holds_only_while_its_object_is_loaded, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_child_may_load_before_its_thread_is_found, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(memory_stays_bounded, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
