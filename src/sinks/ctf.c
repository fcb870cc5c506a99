#include "sinks/ctf.h"

#include "abi/trace.h"
#include "base/clock.h"
#include "sinks/bounded_catalog.h"
#include "sinks/metadata.h"
#include "sinks/rotation.h"
#include "sinks/streams.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct ctf_sink {
    struct sink sink;
    struct folder folder;

    // Descriptions wait in these buffers until a packet may need them.
    struct catalog_writer catalog;
    struct strbuf metadata;
    struct folder_file catalog_file, metadata_file;
    size_t size_digits_at;

    // Two empty packets, made at the start. The second is rewritten at the end to count the events
    // that could not be written, which works on a full disk.
    struct folder_file closing;
    struct ctf_streams streams;
    bool has_packets;

    // With a limit on the size, this has the streams and writes the metadata.
    struct rotation *rotation;
    struct bounded_catalog bounded;
};

static struct error *store_text(struct ctf_sink *ctf, struct folder_file *file, struct strbuf *text)
{
    if (text->length)
        TRY(folder_append(&ctf->folder, file, &(struct iovec){text->bytes, text->length}, 1));
    strbuf_truncate(text, 0);
    return NULL;
}

static struct error *store_descriptions(struct ctf_sink *ctf)
{
    if (ctf->rotation)
        return bounded_catalog_store(&ctf->bounded, &ctf->catalog.text, &ctf->folder,
                                     &ctf->catalog_file);
    TRY(store_text(ctf, &ctf->catalog_file, &ctf->catalog.text));
    return store_text(ctf, &ctf->metadata_file, &ctf->metadata);
}

static struct error *ctf_write(struct sink *sink, const struct packet *packet)
{
    struct ctf_sink *ctf = (struct ctf_sink *)sink;
    if (packet->size > TRACE_MAX_PACKET_BYTES)
        return error_new("a packet of %zu bytes is above the limit of %d", packet->size,
                         TRACE_MAX_PACKET_BYTES);
    TRY(store_descriptions(ctf));
    ctf->has_packets = true;
    if (!ctf->rotation)
        return stream_append(&ctf->folder, streams_choose(&ctf->streams, packet->begin_ns), packet);
    TRY(bounded_catalog_compact(&ctf->bounded, rotation_begin_ns(ctf->rotation), &ctf->folder,
                                &ctf->catalog_file));
    return rotation_write(ctf->rotation, packet, ctf->catalog_file.size);
}

static struct error *ctf_declare(struct sink *sink, uint32_t id, const struct event_class *class)
{
    struct ctf_sink *ctf = (struct ctf_sink *)sink;
    catalog_writer_add_class(&ctf->catalog, id, class);
    metadata_add_class(&ctf->metadata, id, class);
    return NULL;
}

static struct error *ctf_skip(struct sink *sink, const struct skipped *skipped)
{
    catalog_writer_add_skipped(&((struct ctf_sink *)sink)->catalog, skipped);
    return NULL;
}

static struct error *ctf_note_untraced(struct sink *sink, const struct untraced *untraced)
{
    catalog_writer_add_untraced(&((struct ctf_sink *)sink)->catalog, untraced);
    return NULL;
}

static struct error *ctf_name_code(struct sink *sink, const struct code_name *name)
{
    struct ctf_sink *ctf = (struct ctf_sink *)sink;
    if (ctf->rotation)
        bounded_catalog_add_code_name(&ctf->bounded, &ctf->catalog, name);
    else
        catalog_writer_add_code_name(&ctf->catalog, name);
    return NULL;
}

static struct error *ctf_name_symbol(struct sink *sink, const struct symbol_name *symbol)
{
    catalog_writer_add_symbol(&((struct ctf_sink *)sink)->catalog, symbol);
    return NULL;
}

static struct error *ctf_note_mapping(struct sink *sink, const struct object_mapping *mapping)
{
    struct ctf_sink *ctf = (struct ctf_sink *)sink;
    if (ctf->rotation)
        bounded_catalog_add_mapping(&ctf->bounded, mapping);
    else
        catalog_writer_add_mapping(&ctf->catalog, mapping);
    return NULL;
}

static struct error *ctf_note_cost(struct sink *sink, const struct cost *cost)
{
    struct ctf_sink *ctf = (struct ctf_sink *)sink;
    if (ctf->rotation)
        bounded_catalog_add_cost(&ctf->bounded, cost);
    else
        catalog_writer_add_cost(&ctf->catalog, cost);
    return NULL;
}

static struct error *ctf_flush(struct sink *sink, uint64_t until_ns)
{
    (void)until_ns;
    struct ctf_sink *ctf = (struct ctf_sink *)sink;
    TRY(store_descriptions(ctf));
    return ctf->rotation ? rotation_flush(ctf->rotation) : NULL;
}

static struct error *ctf_finish(struct sink *sink, uint64_t unwritten)
{
    struct ctf_sink *ctf = (struct ctf_sink *)sink;
    streams_close(&ctf->streams);
    uint64_t stream_bytes = ctf->closing.size;
    vec_each (stream, &ctf->streams)
        stream_bytes += stream->file.size;
    scoped(error) unfinished =
        ctf->rotation ? rotation_finish(ctf->rotation, &stream_bytes, &unwritten) : NULL;
    uint64_t end_ns = clock_now_ns();
    struct trace_packet_header last =
        stream_header_of(&(struct packet){.begin_ns = end_ns, .end_ns = end_ns}, unwritten);
    TRY(folder_overwrite(&ctf->folder, &ctf->closing, sizeof last, &last, sizeof last));

    scoped_free char *digits = xformat("%016" PRIx64, stream_bytes);
    TRY(folder_overwrite(&ctf->folder, &ctf->catalog_file, ctf->size_digits_at, digits,
                         strlen(digits)));
    TRY(store_descriptions(ctf));
    return take(unfinished);
}

static void ctf_free(struct sink *sink)
{
    struct ctf_sink *ctf = (struct ctf_sink *)sink;
    streams_close(&ctf->streams);
    vec_fini(&ctf->streams);
    if (ctf->rotation)
        rotation_free(ctf->rotation);
    bounded_catalog_fini(&ctf->bounded);
    folder_file_close(&ctf->closing);
    folder_file_close(&ctf->catalog_file);
    folder_file_close(&ctf->metadata_file);
    catalog_writer_fini(&ctf->catalog);
    strbuf_fini(&ctf->metadata);
    folder_fini(&ctf->folder);
    free(ctf);
}

static const struct sink_ops ctf_ops = {
    .declare = ctf_declare,
    .write = ctf_write,
    .skip = ctf_skip,
    .note_untraced = ctf_note_untraced,
    .name_code = ctf_name_code,
    .name_symbol = ctf_name_symbol,
    .note_mapping = ctf_note_mapping,
    .note_cost = ctf_note_cost,
    .flush = ctf_flush,
    .finish = ctf_finish,
    .free = ctf_free,
};

static struct error *start_trace(struct ctf_sink *ctf, const struct ctf_options *options)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    uint64_t start_ns = clock_now_ns();
    uint64_t wall_ns = (uint64_t)wall.tv_sec * NS_PER_S + (uint64_t)wall.tv_nsec;
    struct catalog_head head = {
        .clock_offset_ns = wall_ns > start_ns ? wall_ns - start_ns : 0,
        .command = options->command,
    };
    catalog_writer_add_head(&ctf->catalog, &head);
    ctf->size_digits_at = catalog_writer_add_size(&ctf->catalog);
    metadata_add_head(&ctf->metadata, head.clock_offset_ns);
    if (options->max_bytes)
        ctf->rotation = rotation_new(&ctf->folder, &ctf->sink, &ctf->metadata, options->max_bytes);
    TRY(store_descriptions(ctf));
    if (ctf->rotation)
        TRY(rotation_start(ctf->rotation, start_ns));
    struct trace_packet_header empty =
        stream_header_of(&(struct packet){.begin_ns = start_ns, .end_ns = start_ns}, 0);
    struct iovec parts[] = {{&empty, sizeof empty}, {&empty, sizeof empty}};
    return folder_append(&ctf->folder, &ctf->closing, parts, COUNT_OF(parts));
}

struct error *ctf_sink_new(const char *folder, const struct ctf_options *options, struct sink **out)
{
    struct ctf_sink *ctf = xcalloc(1, sizeof *ctf);
    *ctf = (struct ctf_sink){
        .sink.ops = &ctf_ops,
        .catalog_file = {.name = TRACE_CATALOG_FILE, .fd = -1},
        .metadata_file = {.name = TRACE_METADATA_FILE, .fd = -1},
        .closing = {.name = TRACE_STREAM_PREFIX "end", .fd = -1},
        .streams.prefix = TRACE_STREAM_PREFIX,
    };
    scoped(sink) sink = &ctf->sink;
    TRY(folder_claim(&ctf->folder, folder, options->force));
    struct error *error = start_trace(ctf, options);
    if (error)
        ctf_sink_remove_if_empty(sink);
    else
        *out = take(sink);
    return error;
}

bool ctf_sink_remove_if_empty(struct sink *sink)
{
    struct ctf_sink *ctf = (struct ctf_sink *)sink;
    return !ctf->has_packets && !error_discard(folder_remove(&ctf->folder));
}

char *ctf_default_folder(const char *program)
{
    enum { LONGEST_NAME = 64 };
    char stamp[32];
    struct tm local;
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &local));
    scoped_free char *first = xformat("graft-%.*s-%s", LONGEST_NAME, basename(program), stamp);
    for (char *at = first; *at; at++)
        if ((unsigned char)*at <= ' ' || *at == 0x7f)
            *at = '_';

    char *name = xstrdup(first);
    for (unsigned n = 2; access(name, F_OK) == 0; n++) {
        free(name);
        name = xformat("%s-%u", first, n);
    }
    return name;
}
