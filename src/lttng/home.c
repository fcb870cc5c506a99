#include "lttng/home.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SETTINGS_BYTES = 1 << 16 };

const char *lttng_home(void)
{
    const char *home = getenv("LTTNG_HOME");
    home = home ? home : getenv("HOME");
    return home ? home : "";
}

static char *settings_path(void)
{
    return xformat("%s/.lttngrc", lttng_home());
}

char *lttng_home_current_session(void)
{
    static const char key[] = "\nsession=";
    scoped_free char *path = settings_path();
    scoped_strbuf text = {0};
    strbuf_add_char(&text, '\n');
    const char *line =
        error_discard(file_read(path, MAX_SETTINGS_BYTES, &text)) ? NULL : strstr(text.bytes, key);
    return line ? xstrndup(line + strlen(key), strcspn(line + strlen(key), "\n")) : NULL;
}

struct error *lttng_home_set_current_session(const char *name)
{
    scoped_free char *path = settings_path();
    if (!name)
        return unlink(path) < 0 ? error_os(errno, "cannot remove %s", path) : NULL;
    scoped_fd fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_os(errno, "cannot write %s", path);
    scoped_free char *line = xformat("session=%s\n", name);
    return file_write_fd(fd, path, line, strlen(line));
}
