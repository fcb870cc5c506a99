#include "process/memory.h"

#include "process/denial.h"
#include "process/proc.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

struct error *memory_open(pid_t tid, int *fd)
{
    scoped_free char *path = xformat("/proc/%d/mem", tid);
    *fd = open(path, O_RDWR | O_CLOEXEC);
    return *fd < 0 ? denial_of_memory(tid, errno) : NULL;
}

static struct error *check(ssize_t count, size_t size, const char *verb, uint64_t remote_addr)
{
    if (count == (ssize_t)size || !size)
        return NULL;
    int cause = count < 0 ? errno : EFAULT;
    return error_os(count ? cause : ESRCH, "cannot %s its memory at %#" PRIx64, verb, remote_addr);
}

struct error *memory_read(int fd, uint64_t remote_addr, void *bytes, size_t size)
{
    return check(pread(fd, bytes, size, (off_t)remote_addr), size, "read", remote_addr);
}

struct error *memory_write(int fd, uint64_t remote_addr, const void *bytes, size_t size)
{
    return check(pwrite(fd, bytes, size, (off_t)remote_addr), size, "write", remote_addr);
}

void memory_read_text(int fd, uint64_t remote_addr, char *text, size_t size)
{
    ssize_t count = pread(fd, text, size - 1, (off_t)remote_addr);
    text[count < 0 ? 0 : count] = '\0';
}

uint64_t memory_auxiliary_value(pid_t tid, uint64_t type)
{
    scoped_strbuf vector = {0};
    error_free(proc_read(tid, "auxv", &vector));
    Elf64_auxv_t entry;
    for (size_t at = 0; at + sizeof entry <= vector.length; at += sizeof entry) {
        memcpy(&entry, vector.bytes + at, sizeof entry);
        if (entry.a_type == type)
            return entry.a_un.a_val;
    }
    return 0;
}
