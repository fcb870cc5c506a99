#include "shim/runtime/system.h"

#include <asm/signal.h>
#include <asm/stat.h>
#include <linux/fcntl.h>
#include <linux/time_types.h>

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

long system_open(const char *path, int flags)
{
    return system_call(openat, AT_FDCWD, path, flags | O_CLOEXEC, 0666);
}

void system_close(const long *fd)
{
    if (*fd >= 0)
        system_call(close, *fd);
}

// These two failures come with a signal, which would end the program.
static long disarm(long result)
{
    uint64_t signal = SIGNAL_BIT(result == -EFBIG ? SIGXFSZ : SIGPIPE);
    if (result == -EFBIG || result == -EPIPE)
        system_call(rt_sigtimedwait, &signal, 0, &(struct __kernel_timespec){0}, sizeof signal);
    return result;
}

long system_write(long fd, uint64_t offset, struct iovec *parts, int count)
{
    while (count) {
        long written = disarm(system_call(pwritev, fd, parts, count, offset));
        if (written < 0)
            return written;
        size_t left = (size_t)written;
        offset += left;
        for (; count && left >= parts->iov_len; parts++, count--)
            left -= parts->iov_len;
        if (count && !written)
            return -EIO;
        if (count)
            *parts = (struct iovec){(char *)parts->iov_base + left, parts->iov_len - left};
    }
    return 0;
}

long system_read_file(const char *path, char *text, size_t size)
{
    scoped_file fd = system_open(path, O_RDONLY);
    long length = fd < 0 ? fd : system_call(read, fd, text, size - 1);
    text[length < 0 ? 0 : length] = '\0';
    return length;
}

struct file_facts system_file_facts(long fd)
{
    struct stat status = {0};
    system_call(newfstatat, fd, "", &status, AT_EMPTY_PATH);
    return (struct file_facts){status.st_dev, status.st_ino, (uint64_t)status.st_size};
}

void system_sleep(void)
{
    struct __kernel_timespec millisecond = {.tv_nsec = 1000000};
    system_call(nanosleep, &millisecond);
}

static const char *explain(long cause, char *room)
{
    static const struct {
        int number;
        const char *text;
    } causes[] = {
        {EACCES, ": Permission denied"},        {ENOSPC, ": No space left on device"},
        {EROFS, ": Read-only file system"},     {ENOENT, ": No such file or directory"},
        {ENOTDIR, ": Not a directory"},         {EFBIG, ": File too large"},
        {EMFILE, ": Too many open files"},      {EDQUOT, ": Disk quota exceeded"},
        {ENAMETOOLONG, ": File name too long"}, {0, ""},
    };
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++)
        if (causes[i].number == -cause)
            return causes[i].text;
    text_put_number(text_put(room, ": error "), (uint64_t)-cause, 10, 1);
    return room;
}

static struct iovec part_of(const char *text)
{
    return (struct iovec){(void *)text, text_length(text)};
}

void system_write_message(long fd, const char *const *words, long cause)
{
    enum { MOST_WORDS = 8 };
    char room[32];
    struct iovec parts[MOST_WORDS + 3] = {part_of("graft: ")};
    int count = 1;
    while (*words && count <= MOST_WORDS)
        parts[count++] = part_of(*words++);
    parts[count++] = part_of(explain(cause, room));
    parts[count++] = part_of("\n");
    disarm(system_call(writev, fd, parts, count));
}

size_t text_length(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

const char *text_after(const char *text, const char *start)
{
    while (*start)
        if (*text++ != *start++)
            return NULL;
    return text;
}

bool text_equals(const char *a, const char *b)
{
    const char *rest = text_after(a, b);
    return rest && !*rest;
}

const char *text_basename(const char *path)
{
    const char *name = path;
    while (*path)
        if (*path++ == '/')
            name = path;
    return name;
}

char *text_put(char *at, const char *text)
{
    while ((*at = *text++))
        at++;
    return at;
}

char *text_put_number(char *at, uint64_t number, unsigned base, unsigned least_digits)
{
    if (number >= base || least_digits > 1)
        at = text_put_number(at, number / base, base, least_digits ? least_digits - 1 : 0);
    *at++ = "0123456789abcdef"[number % base];
    *at = '\0';
    return at;
}
