#include "reader/repair.h"

#include "base/file.h"
#include "reader/cursor.h"
#include "reader/stream_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Opened at the first change, so that a sound trace may be read-only.
struct patched_file {
    const char *path;
    int fd;
};

static void patched_file_fini(const struct patched_file *file)
{
    fd_cleanup(&file->fd);
}

#define scoped_patched __attribute__((cleanup(patched_file_fini))) struct patched_file

static struct error *seek_to(struct patched_file *file, uint64_t offset)
{
    if (file->fd < 0)
        file->fd = open(file->path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    if (file->fd < 0 || lseek(file->fd, (off_t)offset, SEEK_SET) < 0)
        return error_os(errno, "cannot write %s", file->path);
    return NULL;
}

static struct error *cut_to(struct patched_file *file, uint64_t size)
{
    TRY(seek_to(file, 0));
    return ftruncate(file->fd, (off_t)size) < 0 ? error_os(errno, "cannot cut %s", file->path)
                                                : NULL;
}

static struct error *put_packet(struct patched_file *file, uint64_t offset,
                                struct trace_packet_header header, const void *events, size_t size)
{
    header.content_bits = header.packet_bits = (sizeof header + size) * 8;
    TRY(seek_to(file, offset));
    TRY(file_write_fd(file->fd, file->path, &header, sizeof header));
    return file_write_fd(file->fd, file->path, events, size);
}

struct mending {
    struct patched_file file;
    uint64_t size;    // of what is kept so far, which never overtakes what has been read
    uint64_t dropped; // events
    uint64_t kept_bytes;
};

static struct error *mend_packet(struct mending *mending, struct stream_file *stream,
                                 const struct class_table *classes)
{
    struct packet packet = stream_file_read(stream);
    scoped_free const uint8_t *bytes = packet.bytes;
    if (stream->os_code)
        return stream_file_problem(stream);
    struct cursor cursor = cursor_start(&packet, classes, 0);
    uint32_t count = 0;
    while (cursor_next(&cursor))
        count++;

    struct trace_packet_header header = stream->header;
    size_t size = (size_t)(cursor.at - bytes);
    uint64_t old_end = stream->offset + header.packet_bits / 8;
    bool is_whole = stream->status == STREAM_PACKET && size == packet.size;
    uint64_t dropped = !is_whole && header.event_count > count ? header.event_count - count : 0;
    header.event_count = count;
    header.discarded += mending->dropped;
    if (!is_whole)
        header.end_ns = cursor.event.time_ns;
    if (!is_whole || mending->size != stream->offset || mending->dropped)
        TRY(put_packet(&mending->file, mending->size, header, bytes, size));
    else
        size = header.packet_bits / 8 - sizeof header; // it keeps its padding
    mending->size += sizeof header + size;
    mending->kept_bytes += sizeof header + size;
    mending->dropped += dropped;

    // Where there is no room for a packet to report the loss, the next one does.
    if (dropped && (mending->size + sizeof header <= old_end || old_end >= stream->size)) {
        header = (struct trace_packet_header){.magic = TRACE_MAGIC,
                                              .flags = header.flags & TRACE_PACKET_KERNEL,
                                              .begin_ns = stream->header.end_ns,
                                              .end_ns = stream->header.end_ns,
                                              .discarded = header.discarded + dropped,
                                              .pid = header.pid,
                                              .tid = header.tid,
                                              .vpid = header.vpid,
                                              .vtid = header.vtid};
        TRY(put_packet(&mending->file, mending->size, header, NULL, 0));
        mending->size += sizeof header;
    }
    return NULL;
}

// Leaves the stream's new size in it.
static struct error *mend_stream(struct stream_file *stream, const struct class_table *classes,
                                 struct repair *repair)
{
    struct mending mending = {.file = {stream->path, -1}};
    struct error *error = NULL;
    while (!error && stream_file_has_packet(stream)) {
        error = mend_packet(&mending, stream, classes);
        if (stream->status != STREAM_PACKET)
            break;
        stream_file_advance(stream);
    }
    if (!error && stream->os_code)
        error = stream_file_problem(stream);
    if (!error && mending.size != stream->size)
        error = cut_to(&mending.file, mending.size);
    repair->files_changed += mending.file.fd >= 0;
    repair->events_dropped += mending.dropped;
    repair->bytes_dropped += stream->size - mending.kept_bytes;
    stream->size = mending.size;
    stream_file_close(stream);
    patched_file_fini(&mending.file);
    return error;
}

static struct error *mend_catalog(const char *path, const struct catalog *catalog,
                                  uint64_t stream_bytes, struct repair *repair)
{
    scoped_patched file = {path, -1};
    struct stat status;
    if (stat(path, &status) == 0 && (size_t)status.st_size != catalog->whole_bytes)
        TRY(cut_to(&file, catalog->whole_bytes));
    if (catalog->size_digits_at && catalog->stream_bytes != stream_bytes) {
        scoped_free char *digits = xformat("%016" PRIx64, stream_bytes);
        TRY(seek_to(&file, catalog->size_digits_at));
        TRY(file_write_fd(file.fd, path, digits, strlen(digits)));
    }
    repair->files_changed += file.fd >= 0;
    return NULL;
}

struct error *repair_trace(const char *folder, const struct catalog *catalog, struct repair *repair)
{
    scoped_arena arena = {0};
    scoped_vec struct stream_files streams = {0};
    TRY(stream_files_list(folder, &arena, &streams));
    uint64_t stream_bytes = 0;
    vec_each (stream, &streams) {
        if (stream->is_removed && unlink(stream->path) < 0)
            return error_os(errno, "cannot remove %s", stream->path);
        repair->files_changed += stream->is_removed;
        TRY(mend_stream(stream, &catalog->classes, repair));
        stream_bytes += stream->size;
    }
    return mend_catalog(arena_format(&arena, "%s/" TRACE_CATALOG_FILE, folder), catalog,
                        stream_bytes, repair);
}
