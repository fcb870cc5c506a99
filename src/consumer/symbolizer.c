#include "consumer/symbolizer.h"

#include "image/lines.h"
#include "plan/folds.h"
#include "process/proc.h"
#include "types/demangle.h"

#include <inttypes.h>

enum { RECENT_BITS = 10 };

// The places that were named for one process.
struct named_places {
    struct map all;
    uint64_t recent[1 << RECENT_BITS]; // by a hash; a hit here takes a fraction of the map's time
};

static void free_places(struct named_places *places)
{
    map_fini(&places->all);
    free(places);
}

struct image_folds {
    struct folds folds;
    struct arena arena;
};

static struct folds *find_folds(struct symbolizer *symbolizer, uint64_t number, struct image *image)
{
    struct image_folds *found = map_get(&symbolizer->folds, number);
    if (!found) {
        map_put(&symbolizer->folds, number, found = xcalloc(1, sizeof *found));
        found->folds =
            (struct folds){.image = image, .info = debug_info_new(image), .arena = &found->arena};
    }
    return &found->folds;
}

static void free_folds(struct image_folds *found)
{
    folds_fini(&found->folds);
    debug_info_free(found->folds.info);
    arena_fini(&found->arena);
    free(found);
}

void symbolizer_fini(struct symbolizer *symbolizer)
{
    map_each (entry, &symbolizer->folds)
        free_folds(entry->value);
    map_fini(&symbolizer->folds);
    map_each (entry, &symbolizer->images)
        image_free(entry->value);
    map_fini(&symbolizer->images);
    map_each (entry, &symbolizer->named)
        free_places(entry->value);
    map_fini(&symbolizer->named);
    address_spaces_fini(&symbolizer->pointers.spaces);
}

// A late packet of such a process has its places named again, which does no harm.
static void forget_ended_processes(struct symbolizer *symbolizer)
{
    enum { FEW = 64 };
    if (symbolizer->named.count < 2 * symbolizer->processes_at_last_purge + FEW)
        return;
    scoped_vec struct pids ended = {0};
    map_each (entry, &symbolizer->named)
        if (!proc_thread_exists((pid_t)entry->number, (pid_t)entry->number))
            vec_push(&ended, (pid_t)entry->number);
    vec_each (pid, &ended)
        free_places(map_remove(&symbolizer->named, (uint64_t)*pid));
    symbolizer->processes_at_last_purge = symbolizer->named.count;
}

static struct named_places *find_places(struct symbolizer *symbolizer, int32_t pid)
{
    struct named_places *places = map_get(&symbolizer->named, (uint64_t)pid);
    if (!places) {
        forget_ended_processes(symbolizer);
        map_put(&symbolizer->named, (uint64_t)pid, places = xcalloc(1, sizeof *places));
    }
    return places;
}

static bool is_new(struct named_places *named, uint64_t place)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    uint64_t *recent = &named->recent[place * golden >> (64 - RECENT_BITS)];
    if (*recent == place)
        return false;
    *recent = place;
    if (map_get(&named->all, place))
        return false;
    map_put(&named->all, place, named);
    return true;
}

static struct error *name_place(struct symbolizer *symbolizer, struct sink *sink, int32_t pid,
                                uint64_t place)
{
    struct image *image = map_get(&symbolizer->images, place >> CODE_OBJECT_SHIFT);
    if (!image)
        return NULL;
    // A return address may already belong to the next line, or the next function.
    uint64_t in_file = place & CODE_ADDRESS_MASK,
             address = in_file - (place >> CODE_RETURN_BIT & 1);
    const struct function *function = image_function_at(image, address);
    scoped_arena arena = {0};
    int line = 0;
    struct code_name name = {
        .pid = pid, .address = place, .file = lines_find(image, address, &line)};
    name.line = name.file ? (uint32_t)line : 0;
    if (function && function->symbol_count)
        name.function = demangle(&arena, function->symbols[0]->name).name;
    else
        name.stand_in = arena_format(&arena, "%s+0x%" PRIx64, image_facts(image)->name,
                                     function ? function->address : in_file);
    if (function && function->symbol_count > 1)
        name.function = folds_name_code(find_folds(symbolizer, place >> CODE_OBJECT_SHIFT, image),
                                        &arena, function, name.function);
    return sink->ops->name_code(sink, &name);
}

static void visit_place(struct address_visitor *visitor, uint64_t place)
{
    struct naming *naming = (struct naming *)visitor;
    if (!naming->places)
        naming->places = find_places(naming->symbolizer, naming->pid);
    if (is_new(naming->places, place) && !naming->error)
        naming->error = name_place(naming->symbolizer, naming->sink, naming->pid, place);
}

static void visit_pointer(struct address_visitor *visitor, uint64_t remote_addr)
{
    struct naming *naming = (struct naming *)visitor;
    struct pointer_names *names = &naming->symbolizer->pointers;
    struct address_space *space = naming->space;
    if (!space || (naming->time_ns >= space->settled_ns &&
                   pointer_names_is_settled(names, space->version, remote_addr)))
        return;
    if (!naming->error)
        naming->error =
            pointer_names_tell(names, naming->sink, space, naming->time_ns, remote_addr);
}

struct naming symbolizer_begin(struct symbolizer *symbolizer, struct sink *sink, int32_t pid)
{
    return (struct naming){.visitor = {visit_pointer, visit_place},
                           .symbolizer = symbolizer,
                           .sink = sink,
                           .pid = pid,
                           .space = map_get(&symbolizer->pointers.spaces.by_pid, (uint32_t)pid)};
}

void symbolizer_scan(struct naming *naming, const struct address_scan *scan, uint64_t time_ns,
                     const uint8_t *payload, size_t size)
{
    naming->time_ns = time_ns;
    address_scan_run(scan, payload, size, &naming->visitor);
}
