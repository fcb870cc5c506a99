#include "reader/stream_file.h"

#include "base/clock.h"
#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

// Leaves room to shift a time to another trace's clock.
#define MAX_TIME_NS (UINT64_C(1) << 62)

// Returns how many of the bytes it got.
static size_t read_at(struct stream_file *file, void *bytes, size_t length, uint64_t offset)
{
    if (file->fd < 0)
        file->fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    size_t done = 0;
    ssize_t count = file->fd < 0 ? -1 : 1;
    while (done < length && count > 0) {
        count = TEMP_FAILURE_RETRY(
            pread(file->fd, (char *)bytes + done, length - done, (off_t)(offset + done)));
        done += count > 0 ? (size_t)count : 0;
    }
    if (count < 0) {
        file->os_code = errno;
        file->status = STREAM_DAMAGED;
    }
    return done;
}

static bool can_follow(const struct trace_packet_header *header,
                       const struct trace_packet_header *previous)
{
    uint64_t bytes = header->packet_bits / 8;
    return header->magic == TRACE_MAGIC && !header->stream_class &&
           header->content_bits <= header->packet_bits && header->packet_bits % 8 == 0 &&
           header->content_bits % 8 == 0 && header->content_bits / 8 >= sizeof *header &&
           bytes - sizeof *header <= TRACE_MAX_PACKET_BYTES &&
           previous->end_ns <= header->begin_ns && header->begin_ns <= header->end_ns &&
           header->end_ns < MAX_TIME_NS && header->discarded >= previous->discarded;
}

static void read_header(struct stream_file *file)
{
    struct trace_packet_header previous = file->header;
    uint64_t left = file->size - file->offset;
    file->status = left ? STREAM_CUT_HEADER : STREAM_END;
    if (left < sizeof previous ||
        read_at(file, &file->header, sizeof previous, file->offset) < sizeof previous)
        return;
    file->lost = file->header.discarded - previous.discarded;
    if (!can_follow(&file->header, &previous))
        file->status = STREAM_DAMAGED;
    else
        file->status = file->header.packet_bits / 8 > left ? STREAM_CUT_PACKET : STREAM_PACKET;
}

static void read_first_header(struct stream_file *file, const struct stat *status)
{
    file->size = (uint64_t)status->st_size;
    file->inode = status->st_ino;
    read_header(file);
    file->first_header = file->header;
}

// `holds` leaves the files open, as far as there are descriptors.
static struct error *list_once(const char *folder, bool holds, struct arena *arena,
                               struct stream_files *files)
{
    enum { SPARE_DESCRIPTORS = 64 };
    struct rlimit limit = {0};
    if (holds && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
        getrlimit(RLIMIT_NOFILE, &limit);
    }
    scoped_vec struct strings names = {0};
    TRY(file_list_folder(folder, arena, &names));
    // The count of what was removed is opened last, so that it covers all that has gone by then.
    for (size_t i = 0; holds && i + 1 < names.count; i++) {
        if (strcmp(names.items[i], TRACE_REMOVED_FILE) == 0) {
            names.items[i] = names.items[i + 1];
            names.items[i + 1] = TRACE_REMOVED_FILE;
        }
    }
    vec_each (name, &names) {
        struct stream_file file = {.path = arena_format(arena, "%s/%s", folder, *name), .fd = -1};
        struct stat status;
        if (strncmp(*name, TRACE_STREAM_PREFIX, strlen(TRACE_STREAM_PREFIX)) != 0 ||
            stat(file.path, &status) < 0 || !S_ISREG(status.st_mode))
            continue;
        if (holds) {
            file.fd = open(file.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
            if (file.fd < 0 && errno == ENOENT)
                continue;
            fstat(file.fd, &status);
        }
        read_first_header(&file, &status);
        if (!holds || (rlim_t)file.fd + SPARE_DESCRIPTORS > limit.rlim_cur)
            stream_file_close(&file);
        vec_push(files, file);
    }
    return NULL;
}

// Marks the files of segments that have been removed. Says whether the listing is of use, which it
// is not if all its segments have gone since.
static bool mark_removed(struct stream_files *files)
{
    uint64_t first = 0;
    struct stream_file *last = files->count ? vec_last(files) : NULL;
    if (!last || strcmp(basename(last->path), TRACE_REMOVED_FILE) != 0 ||
        read_at(last, &first, sizeof first, sizeof last->header) < sizeof first)
        return true;
    bool has_segment = false;
    vec_each (file, files) {
        const char *digits = basename(file->path) + strlen(TRACE_STREAM_PREFIX);
        if (!isdigit((unsigned char)*digits))
            continue;
        if (strtoull(digits, NULL, 10) >= first) {
            has_segment = true;
        } else {
            stream_file_close(file);
            *file = (struct stream_file){
                .path = file->path, .fd = -1, .status = STREAM_END, .is_removed = true};
        }
    }
    return has_segment || !first;
}

struct error *stream_files_list(const char *folder, struct arena *arena, struct stream_files *files)
{
    enum { MOST_TRIES = 50 };
    if (access(arena_format(arena, "%s/" TRACE_REMOVED_FILE, folder), F_OK) < 0)
        return list_once(folder, false, arena, files);
    for (int tries = 1;; tries++) {
        TRY(list_once(folder, true, arena, files));
        if (mark_removed(files) || tries == MOST_TRIES)
            return NULL;
        vec_each (file, files)
            stream_file_close(file);
        files->count = 0;
        clock_sleep_ns(NS_PER_MS);
    }
}

// A shim that is still running fills its padded packet again and again.
static bool has_moved_on(struct stream_file *file)
{
    struct trace_packet_header now;
    return file->header.content_bits < file->header.packet_bits &&
           read_at(file, &now, sizeof now, file->offset) == sizeof now &&
           (now.begin_ns != file->header.begin_ns || now.content_bits < file->header.content_bits);
}

// An inode number may be reused, but no other recording starts at the same nanosecond. Only the
// header of a padded packet changes while its writer runs.
static bool is_replaced(struct stream_file *file)
{
    const struct trace_packet_header *first = &file->first_header;
    struct trace_packet_header now;
    if (read_at(file, &now, sizeof now, 0) < sizeof now)
        return false;
    return file_stamp_of_fd(file->fd).inode != file->inode ||
           (first->content_bits == first->packet_bits && now.begin_ns != first->begin_ns);
}

struct packet stream_file_read(struct stream_file *file)
{
    const struct trace_packet_header *header = &file->header;
    uint64_t content = header->content_bits / 8, left = file->size - file->offset;
    uint64_t size = (content < left ? content : left) - sizeof *header;
    uint8_t *bytes = xrealloc(NULL, size + 1, 1);
    size_t got = read_at(file, bytes, size, file->offset + sizeof *header);
    if (got < size && file->status == STREAM_PACKET)
        file->status = STREAM_CUT_PACKET;
    if (is_replaced(file)) {
        file->is_replaced = true;
        file->status = STREAM_DAMAGED;
    }
    if (file->is_replaced || has_moved_on(file))
        got = 0;
    return (struct packet){
        .thread = {header->pid, header->tid, header->vpid, header->vtid},
        .begin_ns = header->begin_ns,
        .end_ns = header->end_ns,
        .lost = file->lost,
        .overwritten = header->flags & TRACE_PACKET_OVERWRITTEN ? file->lost : 0,
        .event_count = header->event_count,
        .bytes = bytes,
        .size = got,
        .is_kernel = header->flags & TRACE_PACKET_KERNEL,
        .is_after_exec = header->flags & TRACE_PACKET_AFTER_EXEC,
        .is_snapshot = header->flags & TRACE_PACKET_SNAPSHOT,
    };
}

void stream_file_advance(struct stream_file *file)
{
    file->offset += file->header.packet_bits / 8;
    read_header(file);
}

struct error *stream_file_problem(const struct stream_file *file)
{
    if (file->os_code)
        return error_os(file->os_code, "cannot read %s", file->path);
    if (file->is_replaced)
        return file_changed_error(file->path);
    if (file->status == STREAM_PACKET || file->status == STREAM_END)
        return NULL;
    return error_new("%s is %s the packet at byte %" PRIu64, file->path,
                     file->status == STREAM_DAMAGED ? "damaged at" : "cut short in", file->offset);
}

void stream_file_close(struct stream_file *file)
{
    fd_cleanup(&file->fd);
    file->fd = -1;
}
