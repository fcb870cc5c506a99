#include "kernel/tracefs.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LARGEST_FORMAT_BYTES = 1 << 20 };

static int mount_unseen(void)
{
    scoped_fd context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

struct error *tracefs_open(struct tracefs *tracefs)
{
    static const char *const places[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    *tracefs = (struct tracefs){.fd = -1};
    for (size_t i = 0; i < COUNT_OF(places) && tracefs->fd < 0; i++) {
        scoped_fd fd = open(places[i], O_PATH | O_CLOEXEC);
        if (fd >= 0 && faccessat(fd, "events/raw_syscalls/sys_enter/format", R_OK, AT_EACCESS) == 0)
            tracefs->fd = take_fd(&fd);
    }
    if (tracefs->fd < 0)
        tracefs->fd = mount_unseen();
    if (tracefs->fd < 0)
        return error_hint(error_new("--syscall needs to read tracefs at /sys/kernel/tracing, and "
                                    "CAP_PERFMON or kernel.perf_event_paranoid = -1"),
                          "run graft as root; without it, trace libc's wrappers with -f");
    tracefs->formats = tep_alloc();
    return tracefs->formats ? NULL : error_os(ENOMEM, "cannot read tracefs");
}

void tracefs_close(struct tracefs *tracefs)
{
    fd_cleanup(&tracefs->fd);
    tep_free(tracefs->formats);
}

struct tep_event *tracefs_find(struct tracefs *tracefs, const char *system, const char *name)
{
    scoped_free char *path = xformat("events/%s/%s/format", system, name);
    scoped_fd fd = openat(tracefs->fd, path, O_RDONLY | O_CLOEXEC);
    scoped_strbuf text = {0};
    struct tep_event *event = NULL;
    // It may not understand how the kernel prints the event, and yet have its fields.
    if (fd >= 0 && !error_discard(file_read_fd(fd, path, LARGEST_FORMAT_BYTES, &text)))
        tep_parse_format(tracefs->formats, &event, strbuf_text(&text), text.length, system);
    return event;
}
