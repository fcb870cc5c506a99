#include "views/output.h"

#include "abi/trace.h"
#include "base/file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DRAIN_BYTES = 32 << 10 };

// What the file is, if nobody would want it replaced by output; or NULL.
static const char *find_precious_kind(const char *path)
{
    static const struct {
        const char *start, *kind;
    } kinds[] = {{ELFMAG, "a program"},
                 {"#!", "a program"},
                 {TRACE_SIGNATURE " ", "part of a trace"},
                 {"/* CTF ", "part of a trace"},
                 {"\xc1\x1f\xfc\xc1", "part of a trace"}};
    _Static_assert(TRACE_MAGIC == 0xc1fc1fc1, "the last row");
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    char start[16] = "";
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    if (read(fd, start, sizeof start) <= 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strncmp(start, kinds[i].start, strlen(kinds[i].start)) == 0)
            return kinds[i].kind;
    return NULL;
}

struct error *output_open(struct output *output, const char *path)
{
    if (strcmp(path, "-") == 0) {
        *output = (struct output){.fd = STDOUT_FILENO, .name = "the standard output"};
        return NULL;
    }
    const char *kind = find_precious_kind(path);
    if (kind)
        return error_hint(error_usage("%s is %s, and -o would overwrite it", path, kind),
                          "name another file for the output");
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
    if (fd < 0)
        return error_os(errno, "cannot write %s", path);
    *output = (struct output){.fd = fd, .owns_fd = true, .name = path};
    return NULL;
}

static void write_text(struct output *output)
{
    for (size_t done = 0; done < output->text.length && !output->error;) {
        ssize_t count = write(output->fd, output->text.bytes + done, output->text.length - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN) // a traced program made the descriptor that we share non-blocking
            poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            output->error = error_os(errno, "cannot write to %s", output->name);
    }
    strbuf_truncate(&output->text, 0);
}

bool output_drain(struct output *output)
{
    if (output->text.length >= DRAIN_BYTES && output->fd >= 0)
        write_text(output);
    return !output->error;
}

struct error *output_flush(struct output *output)
{
    write_text(output);
    return take(output->error);
}

void output_color(const struct output *output, struct strbuf *text, enum color color)
{
    static const char *const sequences[] = {
        [COLOR_NONE] = "\033[0m",     [COLOR_DIM] = "\033[2m",   [COLOR_BOLD] = "\033[1m",
        [COLOR_NAME] = "\033[1;34m",  [COLOR_TEXT] = "\033[32m", [COLOR_SLOW] = "\033[33m",
        [COLOR_ALERT] = "\033[1;31m",
    };
    if (output->has_color)
        strbuf_add(text, sequences[color]);
}

void output_fini(struct output *output)
{
    if (output->owns_fd)
        close(output->fd);
    strbuf_fini(&output->text);
    error_free(output->error);
    *output = (struct output){0};
}
