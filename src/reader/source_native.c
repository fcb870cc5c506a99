#include "reader/catalog.h"
#include "reader/source.h"
#include "reader/stream_file.h"

#include <inttypes.h>

enum { MAX_OPEN_FILES = 16 };

struct native_source {
    struct source source;
    struct arena arena;
    struct catalog catalog;
    struct stream_files files;
    vec(struct stream_file *) queue; // those with a packet at hand, the earliest last
    size_t open_files;
};

static void note_damage(struct native_source *native, struct error *damage)
{
    if (native->source.damage)
        error_free(damage);
    else
        native->source.damage = damage;
}

// A cut is what a writer that was killed leaves. After one that finished, it is damage.
static void end_file(struct native_source *native, struct stream_file *file)
{
    bool is_cut = file->status == STREAM_CUT_PACKET || file->status == STREAM_CUT_HEADER;
    if (is_cut && native->catalog.stream_bytes == TRACE_SIZE_UNKNOWN)
        native->source.is_incomplete = true;
    else
        note_damage(native, stream_file_problem(file));
    native->open_files -= file->fd >= 0;
    stream_file_close(file);
}

// Of two that begin together, one that only reports a loss or ends at once comes first.
static bool is_later(const struct stream_file *a, const struct stream_file *b)
{
    return a->header.begin_ns != b->header.begin_ns ? a->header.begin_ns > b->header.begin_ns
                                                    : a->header.end_ns > b->header.end_ns;
}

static void enqueue(struct native_source *native, struct stream_file *file)
{
    if (!stream_file_has_packet(file)) {
        end_file(native, file);
        return;
    }
    vec_push(&native->queue, file);
    struct stream_file **at = vec_last(&native->queue);
    for (; at > native->queue.items && is_later(file, at[-1]); at--)
        at[0] = at[-1];
    *at = file;
}

static bool native_next(struct source *source, struct packet *packet, bool *is_cut)
{
    struct native_source *native = (struct native_source *)source;
    if (!native->queue.count)
        return false;
    struct stream_file *file = native->queue.items[--native->queue.count];
    bool was_open = file->fd >= 0;
    *packet = stream_file_read(file);
    source->done += sizeof file->header + packet->size;
    *is_cut = file->status != STREAM_PACKET;
    if (!*is_cut)
        stream_file_advance(file);

    if (!was_open && native->open_files >= MAX_OPEN_FILES)
        stream_file_close(file);
    native->open_files += !was_open && file->fd >= 0;
    if (*is_cut)
        end_file(native, file);
    else
        enqueue(native, file);
    return true;
}

static void native_free(struct source *source)
{
    struct native_source *native = (struct native_source *)source;
    vec_each (file, &native->files)
        stream_file_close(file);
    vec_fini(&native->files);
    vec_fini(&native->queue);
    catalog_fini(&native->catalog);
    arena_fini(&native->arena);
    error_free(source->damage);
    free(native);
}

static struct error *load(struct native_source *native, const char *folder,
                          struct registry *registry)
{
    // In this order the catalog covers all the packets, even while the trace is being written.
    scoped(error) unlisted = stream_files_list(folder, &native->arena, &native->files);
    TRY(catalog_read(folder, registry, &native->catalog));
    if (unlisted)
        return take(unlisted);

    struct source *source = &native->source;
    uint64_t written = native->catalog.stream_bytes;
    source->classes = &native->catalog.classes;
    source->clock_offset_ns = native->catalog.clock_offset_ns;
    source->is_incomplete = native->catalog.size_digits_at && written == TRACE_SIZE_UNKNOWN;
    source->damage = take(native->catalog.damage);
    vec_each (file, &native->files) {
        source->total += file->size;
        native->open_files += file->fd >= 0;
    }
    if (written != TRACE_SIZE_UNKNOWN && source->total < written)
        note_damage(native, error_new("%s is cut short: %" PRIu64 " of its %" PRIu64
                                      " bytes of events are missing",
                                      folder, written - source->total, written));
    for (size_t i = native->files.count; i--;)
        enqueue(native, &native->files.items[i]);
    return NULL;
}

struct error *source_open_native(const char *folder, struct registry *registry, struct source **out)
{
    static const struct source_ops ops = {.next = native_next, .free = native_free};
    struct native_source *native = xcalloc(1, sizeof *native);
    native->source.ops = &ops;
    struct error *error = load(native, folder, registry);
    if (error)
        native_free(&native->source);
    else
        *out = &native->source;
    return error;
}
