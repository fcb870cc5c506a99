#include "views/output.h"

#include "base/file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DRAIN_BYTES = 32 << 10 };

static bool is_program(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    char start[SELFMAG] = "";
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    return read(fd, start, sizeof start) > 0 &&
           (memcmp(start, ELFMAG, SELFMAG) == 0 || memcmp(start, "#!", 2) == 0);
}

struct error *output_open(struct output *output, const char *path)
{
    if (strcmp(path, "-") == 0) {
        *output = (struct output){.fd = STDOUT_FILENO, .name = "the standard output"};
        return NULL;
    }
    if (is_program(path))
        return error_hint(error_usage("%s is a program, and -o would overwrite it", path),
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
