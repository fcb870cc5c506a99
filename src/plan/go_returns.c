#include "plan/go_returns.h"

#include "arch/go_runtime.h"
#include "image/go_table.h"

static const char switches[] = "it switches to another goroutine";
static const char ends[] = "it ends its goroutine";

static const struct {
    const char *name, *obstacle;
} special_functions[] = {
    {"gogo", switches},
    {"runtime.gogo", switches},
    {"runtime.mcall", switches},
    {"runtime.morestack", switches},
    {"runtime.morestack_noctxt", switches},
    {"runtime.goexit1", ends},
    {"runtime.coroexit", ends},
    {"syscall.rawVforkSyscall", "it returns in two processes that share a stack"},
};

bool go_returns_has_goroutines(struct image *image)
{
    struct go_runtime runtime;
    return go_runtime_find(image, &runtime) && runtime.id_offset;
}

void go_returns_find_obstacles(struct image *image, struct map *obstacles)
{
    if (!image_facts(image)->is_go)
        return;
    struct go_table table = go_table_open(image);
    struct go_function function;
    for (size_t i = 0; i < COUNT_OF(special_functions); i++)
        for (uint64_t next = 0; go_table_find(&table, special_functions[i].name, &next, &function);)
            map_put(obstacles, function.address, (void *)special_functions[i].obstacle);
}

const char *go_returns_refuse(struct image *image)
{
    return image_facts(image)->is_go && !go_returns_has_goroutines(image)
               ? "graft can't find the current goroutine in this build of Go"
               : NULL;
}
