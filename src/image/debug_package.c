#include "image/debug_package.h"

#include "base/file.h"
#include "image/debuginfod.h"

#include <glob.h>
#include <string.h>

static const char usr[] = "/usr";

// A package may list /bin/ls for what is /usr/bin/ls.
static bool lists_file(const char *list_path, const char *path)
{
    enum { LARGEST_LIST_BYTES = 16 << 20 };
    scoped_strbuf list = {0};
    error_free(file_read(list_path, LARGEST_LIST_BYTES, &list));
    scoped_free char *line = xformat("\n%s\n", path);
    scoped_free char *unmerged =
        xformat("\n%s\n", path + (strncmp(path, usr, strlen(usr)) == 0 ? strlen(usr) : 0));
    return strstr(strbuf_text(&list), line) || strstr(strbuf_text(&list), unmerged);
}

// The caller frees it. NULL if dpkg does not know the file.
static char *find_package(const char *path)
{
    glob_t lists = {0};
    char *package = NULL;
    glob("/var/lib/dpkg/info/*.list", GLOB_NOSORT, NULL, &lists);
    for (size_t i = 0; !package && i < lists.gl_pathc; i++) {
        if (!lists_file(lists.gl_pathv[i], path))
            continue;
        const char *name = basename(lists.gl_pathv[i]);
        package =
            xstrndup(name, strchr(name, ':') ? strcspn(name, ":") : strlen(name) - strlen(".list"));
    }
    globfree(&lists);
    return package;
}

static bool is_of_system(const char *path)
{
    static const char *const folders[] = {"/usr/", "/bin/", "/sbin/", "/lib"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (strncmp(path, folders[i], strlen(folders[i])) == 0)
            return strncmp(path, "/usr/local/", strlen("/usr/local/")) != 0;
    return false;
}

void debug_package_advise(const struct image *image, struct strbuf *text)
{
    scoped_free char *path = image_real_path(image, NULL);
    if (!path || !is_of_system(path)) {
        strbuf_add(text, "build it with -g and leave it unstripped, or supply its debug file "
                         "through GRAFT_DEBUG_PATH or a debuginfod server in DEBUGINFOD_URLS");
        return;
    }
    scoped_free char *package = find_package(path);
    if (package)
        strbuf_format(text, "install the debug package %s-%s", package,
                      strcmp(package, "libc6") == 0 ? "dbg" : "dbgsym");
    else
        strbuf_add(text, "install its debug package");
    if (!debuginfod_is_usable())
        strbuf_add(text, ", or set DEBUGINFOD_URLS to your distribution's debuginfod server");
}
