#include "args/call_graph.h"

#include "args/state.h"

void call_graph_fini(struct call_graph *graph)
{
    map_fini(&graph->scans);
    map_fini(&graph->callers);
    map_fini(&graph->accesses);
    map_fini(&graph->calls);
    map_fini(&graph->callees);
    map_fini(&graph->variables);
}

static bool is_library(const struct image *image)
{
    const struct image_facts *facts = image_facts(image);
    return facts->header->e_type == ET_DYN &&
           !(image_dynamic_value(image, DT_FLAGS_1) & DF_1_PIE) &&
           (facts->soname || !facts->interpreter);
}

// Whether the linker or the loader may put another function in its place.
static bool is_replaceable(const struct image *image, const struct function *function,
                           const struct compilation_unit *unit)
{
    for (uint32_t i = 0; i < function->symbol_count; i++) {
        const struct symbol *symbol = function->symbols[i];
        bool is_exported = symbol->is_dynamic && !symbol->is_protected && is_library(image);
        bool is_weak = symbol->binding == STB_WEAK && (is_exported || !unit->sees_whole_image);
        if (!is_weak && (!is_exported || unit->trusts_exports))
            return false;
    }
    return function->symbol_count;
}

static struct call_list *keep(struct values *values, const struct call_sites *sites)
{
    struct call_list *list = arena_new(&values->arena, struct call_list);
    *list = (struct call_list){
        arena_copy(&values->arena, sites->items, sites->count, sizeof *sites->items), sites->count};
    return list;
}

// The calls from the unit that holds `address`, or from anywhere if `unit` is NULL, by their
// targets.
static const struct call_list *scan(struct values *values, const struct compilation_unit *unit,
                                    uint64_t address)
{
    struct call_list *list = map_get(&values->call_graph.scans, (uintptr_t)unit);
    if (list)
        return list;
    scoped_vec struct call_sites sites = {0};
    scoped_vec struct addresses bounds = {0};
    if (unit)
        debug_info_list_unit_code(values->debug_info, address, &bounds);
    else
        branches_scan(values->image, 0, UINT64_MAX, &sites);
    for (size_t i = 0; i < bounds.count; i += 2)
        branches_scan(values->image, bounds.items[i], bounds.items[i + 1], &sites);
    ADDRESS_SORT(&sites);
    list = keep(values, &sites);
    map_put(&values->call_graph.scans, (uintptr_t)unit, list);
    return list;
}

static void add_callers(struct values *values, const struct compilation_unit *unit,
                        const struct function *function, struct call_sites *sites)
{
    const struct call_list *all = scan(values, unit, function->address);
    for (size_t i = ADDRESS_RANK(all->items, all->count, function->address - 1);
         i < all->count && all->items[i].address == function->address; i++)
        if (branches_confirm(values->image, &all->items[i]))
            vec_push(sites, all->items[i]);
}

static void list_callers(struct values *values, const struct function *function,
                         struct call_sites *sites)
{
    const struct compilation_unit *unit =
        debug_info_find_unit(values->debug_info, function->address);
    if (unit && is_replaceable(values->image, function, unit))
        return;
    add_callers(values, unit && !unit->sees_whole_image ? unit : NULL, function, sites);
    // Thin link-time optimisation leaves no mark, but that it makes external functions local.
    if (!sites->count && unit && unit->is_llvm && function->symbol_count &&
        function->symbols[0]->binding == STB_LOCAL && branches_may_enter(values->image, function))
        add_callers(values, NULL, function, sites);
}

struct call_list call_graph_informed_callers(struct values *values, const struct function *function)
{
    struct call_list *list = map_get(&values->call_graph.callers, function->address);
    if (!list) {
        scoped_vec struct call_sites sites = {0};
        list_callers(values, function, &sites);
        list = keep(values, &sites);
        map_put(&values->call_graph.callers, function->address, list);
    }
    return *list;
}

struct accesses call_graph_accesses(struct values *values, const struct function *function)
{
    struct accesses *accesses = map_get(&values->call_graph.accesses, function->address);
    if (!accesses) {
        accesses = arena_new(&values->arena, struct accesses);
        *accesses =
            accesses_find(values->image, function, &values->arena, &values->call_graph.callees);
        map_put(&values->call_graph.accesses, function->address, accesses);
        for (size_t i = 0; i < accesses->count; i++)
            if (accesses->items[i].kind == ACCESS_CALL)
                map_put(&values->call_graph.calls, accesses->items[i].address,
                        (void *)&accesses->items[i]);
    }
    return *accesses;
}

bool call_graph_reads_stack(struct values *values, const struct function *function, int64_t offset,
                            uint64_t size)
{
    struct accesses accesses = call_graph_accesses(values, function);
    for (size_t i = 0; i < accesses.count; i++) {
        const struct access *access = &accesses.items[i];
        if (access->place.root == ROOT_FRAME && !access->place.id && access->kind != ACCESS_WRITE &&
            (uint64_t)(access->place.offset - offset) < size)
            return true;
    }
    return false;
}

const struct access *call_graph_find_call(struct values *values, const struct call_site *site)
{
    const struct function *caller = image_function_at(values->image, site->from);
    struct accesses accesses = caller ? call_graph_accesses(values, caller) : (struct accesses){0};
    // The instruction may have a prefix before what the scan has found.
    const struct access *call = map_get(&values->call_graph.calls, site->from);
    call = call ? call : map_get(&values->call_graph.calls, site->from - 1);
    // Functions may overlap.
    return (uintptr_t)call - (uintptr_t)accesses.items < accesses.count * sizeof *call ? call
                                                                                       : NULL;
}

uint64_t call_graph_find_set_up(struct values *values, const struct function *function,
                                uint64_t registers, bool may_be_zero)
{
    struct call_list sites = call_graph_informed_callers(values, function);
    for (size_t i = 0; registers && i < sites.count && i < MAX_JUDGED_CALLS; i++) {
        const struct access *call = call_graph_find_call(values, &sites.items[i]);
        registers &= call ? call->set_registers & ~(may_be_zero ? 0 : call->zero_registers) : 0;
    }
    return registers;
}
