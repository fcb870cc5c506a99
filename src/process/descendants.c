#include "process/descendants.h"

#include "process/proc.h"

// A parent's pid -> the `struct pids` of its children.
static void map_children(struct map *children)
{
    enum { PARENT_AFTER_NAME = 2 };
    scoped_vec struct pids pids = {0};
    proc_list_processes(&pids);
    vec_each (pid, &pids) {
        uint64_t parent = proc_stat_number(*pid, PARENT_AFTER_NAME);
        struct pids *siblings = map_get(children, parent);
        if (!siblings)
            map_put(children, parent, siblings = xcalloc(1, sizeof *siblings));
        vec_push(siblings, *pid);
    }
}

void descendants_add(struct identities *family)
{
    scoped_map children = {0}, known = {0};
    map_children(&children);
    vec_each (member, family)
        if (identity_holds(*member))
            map_put(&known, (uint64_t)member->pid, family);
    for (size_t i = 0; i < family->count; i++) {
        struct identity parent = family->items[i];
        const struct pids *pids = map_get(&children, (uint64_t)parent.pid);
        if (!pids || !identity_holds(parent))
            continue;
        vec_each (pid, pids) {
            if (map_get(&known, (uint64_t)*pid) || !proc_live_thread(*pid) ||
                identity_is_graft(identity_of_program(*pid)))
                continue;
            map_put(&known, (uint64_t)*pid, family);
            vec_push(family, identity_of_process(*pid));
        }
    }
    map_each (entry, &children) {
        vec_fini((struct pids *)entry->value);
        free(entry->value);
    }
}
