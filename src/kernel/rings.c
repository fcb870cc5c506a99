#include "kernel/rings.h"

#include "base/file.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MOST_PAGES = 512, LARGEST_RECORD_BYTES = 1024 };

struct perf_event_attr rings_attributes(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){
        .type = type,
        .size = sizeof(struct perf_event_attr),
        .config = config,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .disabled = true,
        .exclude_kernel = type != PERF_TYPE_TRACEPOINT,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

static struct error *explain(int cause, bool is_tracepoint)
{
    struct error *error = error_os(cause, "perf_event_open failed");
    scoped_strbuf level = {0};
    error_free(file_read("/proc/sys/kernel/perf_event_paranoid", 64, &level));
    if (cause == EACCES || cause == EPERM)
        return error_hint(
            error,
            "%s needs CAP_PERFMON, or kernel.perf_event_paranoid at %d or less; it is %ld here",
            is_tracepoint ? "--syscall" : "--sched", is_tracepoint ? -1 : 2,
            strtol(strbuf_text(&level), NULL, 10));
    return cause == EMFILE
               ? error_hint(error, "choose fewer threads with --tid, or raise 'ulimit -Hn'")
               : error;
}

static int open_event(struct perf_event_attr *attributes, pid_t tid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

// A user may lock only so much memory.
static struct error *map(struct ring *ring, size_t pages)
{
    for (; pages; pages /= 2) {
        ring->mapped_bytes = (pages + 1) * (size_t)getpagesize();
        void *page =
            mmap(NULL, ring->mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
        if (page != MAP_FAILED) {
            ring->page = page;
            return NULL;
        }
    }
    return error_hint(error_os(errno, "cannot map a buffer for the kernel's events"),
                      "raise kernel.perf_event_mlock_kb");
}

struct error *rings_init(struct rings *rings)
{
    struct perf_event_attr holder = rings_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        int fd = open_event(&holder, 0, cpu);
        if (fd < 0 && errno == ENODEV)
            continue; // it is offline
        if (fd < 0)
            return explain(errno, false);
        vec_push(rings, (struct ring){.cpu = cpu, .fd = fd});
        TRY(map(vec_last(rings), geteuid() ? MOST_PAGES / 4 : MOST_PAGES));
    }
    return NULL;
}

void rings_fini(struct rings *rings)
{
    vec_each (fd, &rings->event_fds)
        close(*fd);
    vec_each (ring, rings) {
        if (ring->page)
            munmap(ring->page, ring->mapped_bytes);
        close(ring->fd);
    }
    vec_fini(&rings->event_fds);
    vec_fini(rings);
}

struct error *rings_add(struct rings *rings, struct perf_event_attr attributes, pid_t tid,
                        const char *filter)
{
    vec_each (ring, rings) {
        int fd = open_event(&attributes, tid, ring->cpu);
        if (fd < 0)
            return explain(errno, attributes.type == PERF_TYPE_TRACEPOINT);
        vec_push(&rings->event_fds, fd);
        if ((filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter) < 0) ||
            ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0 ||
            ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
            return error_os(errno, "cannot set up the kernel's events");
    }
    return NULL;
}

static void copy_out(const struct perf_event_mmap_page *page, uint64_t position, void *to,
                     size_t size)
{
    const uint8_t *data = (const uint8_t *)page + page->data_offset;
    size_t at = position % page->data_size;
    size_t first = size < page->data_size - at ? size : page->data_size - at;
    memcpy(to, data + at, first);
    memcpy((uint8_t *)to + first, data, size - first);
}

void rings_read(struct rings *rings,
                void (*receive)(void *context, const struct perf_event_header *record),
                void *context)
{
    vec_each (ring, rings) {
        uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        union {
            struct perf_event_header header;
            uint64_t words[LARGEST_RECORD_BYTES / 8];
        } record;
        for (uint64_t tail = ring->page->data_tail; tail < head; tail += record.header.size) {
            copy_out(ring->page, tail, &record.header, sizeof record.header);
            if (record.header.size <= sizeof record) {
                copy_out(ring->page, tail, &record, record.header.size);
                receive(context, &record.header);
            }
        }
        __atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
    }
}
