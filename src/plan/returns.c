#include "plan/returns.h"

#include "arch/evidence.h"
#include "plan/go_returns.h"

void returns_fini(struct returns *returns)
{
    vec_fini(&returns->functions);
    vec_fini(&returns->exits);
    vec_fini(&returns->uses);
    map_fini(&returns->by_entry);
}

const struct watched_function *returns_find(const struct returns *returns, uint64_t address)
{
    uintptr_t number = (uintptr_t)map_get(&returns->by_entry, address);
    return number ? &returns->functions.items[number - 1] : NULL;
}

void returns_watch(struct returns *returns, uint64_t address, size_t entry_site)
{
    vec_push(&returns->functions,
             (struct watched_function){.address = address, .entry_site = entry_site});
    map_put(&returns->by_entry, address, (void *)returns->functions.count);
}

static size_t add_site(struct sites *sites, uint64_t address, enum site_kind kind)
{
    vec_push(sites, (struct site){.address = address, .kind = kind});
    return sites->count - 1;
}

void returns_watch_silently(struct returns *returns, uint64_t address, struct sites *sites)
{
    returns_watch(returns, address, add_site(sites, address, SITE_ENTRY));
    vec_last(&returns->functions)->is_silent = true;
}

// Functions may share an exit. An instruction has two if it both jumps and falls out.
static size_t find_exit(struct returns *returns, struct map *known,
                        const struct function_exit *exit, struct sites *sites)
{
    uint64_t key = exit->address * 2 + (exit->kind == EXIT_FALL);
    uintptr_t found = (uintptr_t)map_get(known, key);
    if (!found) {
        vec_push(&returns->exits, (struct exit_site){*exit, .site = add_site(sites, exit->address,
                                                                             SITE_INSTRUCTION)});
        found = returns->exits.count;
        map_put(known, key, (void *)found);
    }
    size_t number = found - 1;
    returns->exits.items[number].exit.is_return_moved |= exit->is_return_moved;
    return number;
}

void returns_add_sites(struct returns *returns, struct image *image, struct sites *sites)
{
    if (!returns->functions.count)
        return;
    scoped(entry_set) entries = entry_set_new(image);
    vec_each (function, &returns->functions)
        entry_set_add(entries, function->address);
    enum { TYPICAL_EXITS = 2 };
    vec_reserve(&returns->exits, TYPICAL_EXITS * returns->functions.count);
    vec_reserve(sites, sites->count + TYPICAL_EXITS * returns->functions.count);
    scoped_map known = {0};
    map_reserve(&known, returns->functions.count);
    scoped_vec struct function_exits exits = {0};
    scoped_map obstacles = {0};
    go_returns_find_obstacles(image, &obstacles);
    const char *refusal = go_returns_refuse(image);
    for (size_t i = 0; i < returns->functions.count; i++) {
        struct watched_function *function = &returns->functions.items[i];
        exits.count = 0;
        function->obstacle = refusal ? refusal : map_get(&obstacles, function->address);
        if (!function->obstacle)
            function->obstacle = exits_find(image, function->address, entries, &exits);
        function->first_use = returns->uses.count;
        function->use_count = function->obstacle ? 0 : exits.count;
        for (size_t k = 0, count = function->use_count; k < count; k++) {
            const struct function_exit *exit = &exits.items[k];
            vec_push(&returns->uses, find_exit(returns, &known, exit, sites));
            if (!exit_is_direct(exit) || returns_find(returns, exit->target))
                continue;
            returns_watch_silently(returns, exit->target, sites);
            entry_set_add(entries, exit->target);
        }
    }
}

static enum return_way choose_way(const struct returns *returns, struct image *image,
                                  const struct patch_set *patches,
                                  struct watched_function *function)
{
    if (patch_set_refusal(patches, function->entry_site))
        return RETURNS_NONE;
    for (size_t i = 0; i < function->use_count && !function->obstacle; i++) {
        const struct exit_site *exit =
            &returns->exits.items[returns->uses.items[function->first_use + i]];
        if (patch_set_refusal(patches, exit->site))
            function->obstacle = "one of its exits has no room for a probe";
    }
    if (!function->obstacle)
        return RETURNS_EXITS;
    return !function->is_silent && evidence_is_ordinary(image, function->address) ? RETURNS_THUNK
                                                                                  : RETURNS_NONE;
}

void returns_settle(struct returns *returns, struct image *image, const struct patch_set *patches)
{
    vec_each (function, &returns->functions)
        function->way = choose_way(returns, image, patches, function);
    const struct exit_site *judged = NULL;
    vec_each (site, &returns->exits) {
        const struct function_exit *exit = &site->exit;
        if (exit->kind == EXIT_RETURN || exit->is_return_moved)
            continue;
        site->hands_over = exit_is_direct(exit) && returns_find(returns, exit->target)->way;
        if (site->hands_over)
            continue;
        site->may_divert = judged && judged->exit.start == exit->start
                               ? judged->may_divert
                               : evidence_is_ordinary(image, exit->address);
        judged = site;
    }
}
