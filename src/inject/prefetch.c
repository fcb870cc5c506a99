#include "inject/prefetch.h"

#include "arch/evidence.h"
#include "base/heap.h"
#include "base/lazy_range.h"
#include "base/saved_root.h"
#include "base/snapshot_pages.h"
#include "inject/syscall_hooks.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <sys/resource.h>

struct prefetch {
    const struct image *program; // the session's; the thread uses only its facts and its snapshot
    bool needs_debug_symbols, feeds_lttng;
    atomic_bool skips_evidence;
    sem_t twin_is_judged; // the thread has done with it then

    // The session's alone.
    pthread_t thread;
    bool is_running, is_judging;

    // The thread's, while one runs.
    pthread_t reader; // the thread that the judging one waits for
    size_t probe_count;
    struct image *twin; // of the program
    struct libraries libraries;
};

// A thread takes addresses for its stack and its heap, which tracing may need.
static bool has_room_for_thread(void)
{
    cpu_set_t processors;
    struct rlimit space;
    return (sched_getaffinity(0, sizeof processors, &processors) < 0 ||
            CPU_COUNT(&processors) > 1) &&
           getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur == RLIM_INFINITY;
}

// Asks what the session will ask. The image remembers the answers.
static void analyse(const struct prefetch *prefetch, struct image *image)
{
    image_keep_open(image, true);
    scoped_vec struct addresses syscalls = {0};
    syscall_hooks_find(image, false, prefetch->feeds_lttng, &syscalls);
    if (prefetch->needs_debug_symbols)
        image_debug_symbols(image, &(size_t){0});
    image_keep_open(image, false);
}

// The session will scan all of the code for system calls. Where addresses are fixed, any probe
// makes it scan the data for pointers too.
static void copy_program(const struct image *program)
{
    enum { MAX_DATA_BYTES = 16 << 20 };
    const struct image_facts *facts = image_facts(program);
    uint64_t start = 0, end = 0;
    for (const Elf64_Phdr *segment = facts->segments;
         segment < facts->segments + facts->segment_count; segment++) {
        bool is_scanned = segment->p_flags & PF_X ||
                          (facts->header->e_type == ET_EXEC && segment->p_filesz <= MAX_DATA_BYTES);
        if (segment->p_type != PT_LOAD || !is_scanned || !segment->p_filesz)
            continue;
        if (end && (segment->p_offset < start || segment->p_offset > end + MAX_DATA_BYTES))
            break;
        start = end ? start : segment->p_offset;
        end = segment->p_offset + segment->p_filesz;
    }
    scoped_fd fd = saved_root_open(SAVED_ROOT_OWN, facts->path);
    if (fd >= 0 && end)
        snapshot_pages_copy_ahead(image_snapshot(program), fd, start, end - start);
}

static void *read_files(void *argument)
{
    struct prefetch *prefetch = argument;
    copy_program(prefetch->program);
    if (error_discard(image_open(image_facts(prefetch->program)->path, &prefetch->twin)))
        return NULL;
    scoped_free char *loader =
        image_real_path(prefetch->twin, image_facts(prefetch->twin)->interpreter);
    scoped_libraries found = {0};
    libraries_open_needed(prefetch->twin, &found);
    // An image keeps the path that it was opened by, and a mapping has the one without links.
    vec_each (library, &found) {
        scoped_free char *path = image_real_path(*library, NULL);
        struct image *image = NULL;
        if (!path || (loader && strcmp(path, loader) == 0) ||
            error_discard(image_open(path, &image)))
            continue;
        analyse(prefetch, image);
        vec_push(&prefetch->libraries, image);
    }
    return NULL;
}

struct prefetch *prefetch_start(const struct image *program, bool needs_debug_symbols,
                                bool feeds_lttng)
{
    if (!image_facts(program)->interpreter || !has_room_for_thread())
        return NULL;
    struct prefetch *prefetch = xcalloc(1, sizeof *prefetch);
    prefetch->program = program;
    sem_init(&prefetch->twin_is_judged, 0, 0);
    prefetch->needs_debug_symbols = needs_debug_symbols;
    prefetch->feeds_lttng = feeds_lttng;
    lazy_range_catch_faults();
    prefetch->is_running = pthread_create(&prefetch->thread, NULL, read_files, prefetch) == 0;
    return prefetch;
}

static void judge(struct prefetch *prefetch, struct image *image)
{
    if (!image || prefetch->skips_evidence)
        return;
    image_keep_open(image, true);
    evidence_prepare(image, &prefetch->skips_evidence);
    image_keep_open(image, false);
}

static void *judge_all(void *argument)
{
    struct prefetch *prefetch = argument;
    enum { LEAST_BYTES_PER_PROBE = 3500 };
    pthread_join(prefetch->reader, NULL);
    heap_populate(prefetch->probe_count * LEAST_BYTES_PER_PROBE);
    judge(prefetch, prefetch->twin);
    sem_post(&prefetch->twin_is_judged);
    vec_each (library, &prefetch->libraries)
        judge(prefetch, *library);
    return NULL;
}

void prefetch_expect_evidence(struct prefetch *prefetch, const struct object *object)
{
    enum { MANY_PROBES = 100 };
    if (!prefetch || !prefetch->is_running || prefetch->is_judging ||
        object->image != prefetch->program || object->plan->probes.count < MANY_PROBES)
        return;
    prefetch->probe_count = object->plan->probes.count;
    prefetch->reader = prefetch->thread;
    prefetch->is_judging = pthread_create(&prefetch->thread, NULL, judge_all, prefetch) == 0;
    if (!prefetch->is_judging)
        prefetch->thread = prefetch->reader;
}

static bool may_leave_by_jump(const struct object *object)
{
    vec_each (site, &object->returns.exits)
        if (site->exit.kind != EXIT_RETURN)
            return true;
    return false;
}

void prefetch_take_evidence(struct prefetch *prefetch, const struct object *object)
{
    if (!prefetch || object->image != prefetch->program || !prefetch->is_judging ||
        !may_leave_by_jump(object))
        return;
    while (sem_wait(&prefetch->twin_is_judged) < 0) // a signal interrupts it
        continue;
    sem_post(&prefetch->twin_is_judged);
    if (prefetch->twin)
        evidence_adopt(object->image, prefetch->twin);
}

void prefetch_finish(struct prefetch *prefetch, struct object_cache *cache, bool needs_evidence)
{
    if (!prefetch)
        return;
    prefetch->skips_evidence = !needs_evidence;
    if (prefetch->is_running)
        pthread_join(prefetch->thread, NULL);
    vec_each (library, &prefetch->libraries)
        object_cache_offer(cache, *library);
    vec_fini(&prefetch->libraries);
    image_free(prefetch->twin);
    sem_destroy(&prefetch->twin_is_judged);
    free(prefetch);
}
