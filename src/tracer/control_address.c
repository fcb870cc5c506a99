#include "tracer/control_address.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { MAX_NAME_BYTES = 64 };

static const char folder_prefix[] = "graft-";
static const char elsewhere[] = "set GRAFT_SESSION_DIR to another folder";

struct error *control_check_name(const char *name)
{
    if (!*name || *name == '.' || strchr(name, '/') || strlen(name) > MAX_NAME_BYTES)
        return error_hint(error_usage("'%s' cannot name a session", name),
                          "give 1 to %d bytes, with no slash and no leading dot", MAX_NAME_BYTES);
    return NULL;
}

static const char *base_folder(void)
{
    const char *folder = getenv("GRAFT_SESSION_DIR");
    return folder && *folder ? folder : "/tmp";
}

static bool make_address(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address->sun_path)
        return false;
    memcpy(address->sun_path, path, strlen(path));
    return true;
}

// Returns -1 and sets errno if nobody listens there.
static int dial(const char *path, int flags)
{
    struct sockaddr_un address;
    errno = ENAMETOOLONG;
    if (!make_address(path, &address))
        return -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static struct error *open_own_folder(const char *folder, int *fd)
{
    if (mkdir(folder, S_IRWXU) < 0 && errno != EEXIST)
        return error_hint(error_os(errno, "cannot make %s", folder), elsewhere);
    *fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (*fd < 0 || fstat(*fd, &status) < 0 || status.st_uid != geteuid() ||
        fchmod(*fd, S_IRWXU) < 0)
        return error_hint(error_new("%s is not a folder of your own", folder), "remove it, or %s",
                          elsewhere);
    return NULL;
}

struct error *control_listen(const char *key, int *out, char **out_path)
{
    scoped_free char *folder = xformat("%s/%s%u", base_folder(), folder_prefix, geteuid());
    scoped_free char *path = xformat("%s/%s", folder, key);
    struct sockaddr_un address;
    if (!make_address(path, &address))
        return error_hint(error_new("%s is too long for a socket", path),
                          "choose a shorter name, or %s", elsewhere);
    scoped_fd folder_fd = -1;
    TRY(open_own_folder(folder, &folder_fd));
    flock(folder_fd, LOCK_EX); // two grafts must not both find the socket stale
    scoped_fd rival = dial(path, SOCK_NONBLOCK);
    if (rival >= 0 || errno == EAGAIN) {
        struct error *error = error_new("a session named '%s' is already running", key);
        error->os_code = EADDRINUSE;
        return error_hint(error, "choose another name, or end that one");
    }
    unlink(path);
    scoped_fd fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        chmod(path, S_IRUSR | S_IWUSR) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_hint(error_os(errno, "cannot listen on %s", path), elsewhere);
    *out = take_fd(&fd);
    *out_path = take(path);
    return NULL;
}

// Anyone can make a folder of any name in /tmp, so its name alone proves nothing.
static int dial_user(const char *uid, const char *key, bool is_own)
{
    scoped_free char *path = xformat("%s/%s%s/%s", base_folder(), folder_prefix, uid, key);
    scoped_fd fd = dial(path, 0);
    struct ucred peer;
    if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
        (is_own && peer.uid != geteuid()))
        return -1;
    return take_fd(&fd);
}

static struct error *dial_others(const char *key, int *out)
{
    scoped_arena arena = {0};
    scoped_vec struct strings folders = {0};
    error_free(file_list_folder(base_folder(), &arena, &folders));
    scoped_fd found = -1;
    const char *found_uid = NULL;
    vec_each (folder, &folders) {
        if (strncmp(*folder, folder_prefix, strlen(folder_prefix)) != 0)
            continue;
        const char *uid = *folder + strlen(folder_prefix);
        if (!*uid || uid[strspn(uid, "0123456789")] || strcmp(uid, "0") == 0)
            continue;
        scoped_fd fd = dial_user(uid, key, false);
        if (fd >= 0 && found_uid)
            return error_hint(error_new("several users have a session named '%s'", key),
                              "choose one with -s %s/%s or -s %s/%s", found_uid, key, uid, key);
        if (fd >= 0) {
            found = take_fd(&fd);
            found_uid = uid;
        }
    }
    *out = take_fd(&found);
    return NULL;
}

struct error *control_connect(const char *key, int *fd)
{
    size_t digits = strspn(key, "0123456789");
    bool has_uid = digits && key[digits] == '/';
    scoped_free char *uid = has_uid ? xstrndup(key, digits) : xformat("%u", geteuid());
    key += has_uid ? digits + 1 : 0;
    *fd = -1;
    if (strchr(key, '/'))
        return NULL;
    *fd = dial_user(uid, key, !has_uid);
    return *fd < 0 && !has_uid && geteuid() == 0 ? dial_others(key, fd) : NULL;
}
