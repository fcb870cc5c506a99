#include "control/address.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { MAX_NAME_BYTES = 64 };

static const char folder_prefix[] = "graft-";
static const char other_folder_hint[] = "set GRAFT_SESSION_DIR to another folder";

struct error *address_check_name(const char *name)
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
static int connect_to_path(const char *path, int flags)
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
        return error_hint(error_os(errno, "cannot make %s", folder), other_folder_hint);
    *fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (*fd < 0 || fstat(*fd, &status) < 0 || status.st_uid != geteuid() ||
        fchmod(*fd, S_IRWXU) < 0)
        return error_hint(error_new("%s is not a folder of your own", folder), "remove it, or %s",
                          other_folder_hint);
    return NULL;
}

struct error *address_listen(const char *key, int *out, char **out_path)
{
    scoped_free char *folder = xformat("%s/%s%u", base_folder(), folder_prefix, geteuid());
    scoped_free char *path = xformat("%s/%s", folder, key);
    struct sockaddr_un address;
    if (!make_address(path, &address))
        return error_hint(error_new("%s is too long for a socket", path),
                          "choose a shorter name, or %s", other_folder_hint);
    scoped_fd folder_fd = -1;
    TRY(open_own_folder(folder, &folder_fd));
    flock(folder_fd, LOCK_EX); // two grafts must not both find the socket stale
    scoped_fd other = connect_to_path(path, SOCK_NONBLOCK);
    if (other >= 0 || errno == EAGAIN) {
        struct error *error = error_new("a session named '%s' is already running", key);
        error->os_code = EADDRINUSE;
        return error_hint(error, "choose another name, or end that one");
    }
    unlink(path);
    scoped_fd fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        chmod(path, S_IRUSR | S_IWUSR) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_hint(error_os(errno, "cannot listen on %s", path), other_folder_hint);
    *out = take_fd(&fd);
    *out_path = take(path);
    return NULL;
}

struct ucred address_peer(int fd)
{
    struct ucred peer = {.uid = (uid_t)-1, .gid = (gid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

static struct error *refuse_foreign_socket(const char *path, uid_t uid)
{
    return error_hint(error_new("%s is not a session of uid %u: someone else has made it, or it "
                                "is a link",
                                path, uid),
                      "remove it, or %s", other_folder_hint);
}

// Anyone can make a folder of any name in /tmp, so this checks who owns the folder and who
// listens on the socket.
static struct error *connect_to_user(uid_t uid, const char *key, int flags, int *out)
{
    scoped_free char *folder = xformat("%s/%s%u", base_folder(), folder_prefix, uid);
    scoped_free char *path = xformat("%s/%s", folder, key);
    struct stat of_folder, of_socket;
    *out = -1;
    if (!*key || strchr(key, '/') || lstat(folder, &of_folder) < 0 || lstat(path, &of_socket) < 0)
        return NULL;
    // In a user namespace, a folder of one's own may be named by the uid that one has outside.
    uid_t owner = of_folder.st_uid;
    if (!S_ISDIR(of_folder.st_mode) || S_ISLNK(of_socket.st_mode) ||
        (owner != uid && owner != geteuid()))
        return refuse_foreign_socket(path, uid);
    scoped_fd fd = connect_to_path(path, flags);
    if (fd >= 0 && address_peer(fd).uid != owner)
        return refuse_foreign_socket(path, uid);
    *out = take_fd(&fd);
    return NULL;
}

// Returns what follows the number, or NULL if `text` starts with no uid.
static const char *parse_uid(const char *text, uid_t *uid)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    *uid = (uid_t)number;
    return *text >= '0' && *text <= '9' && number == *uid ? end : NULL;
}

void address_find_owners(const char *key, struct address_owners *owners)
{
    scoped_arena arena = {0};
    scoped_vec struct strings folders = {0};
    if (geteuid() == 0)
        error_free(file_list_folder(base_folder(), &arena, &folders));
    vec_each (folder, &folders) {
        uid_t uid = 0;
        const char *end = strncmp(*folder, folder_prefix, strlen(folder_prefix)) == 0
                              ? parse_uid(*folder + strlen(folder_prefix), &uid)
                              : NULL;
        scoped_fd fd = -1;
        // "graft-0…" is root's own, or another spelling of some uid.
        if (end && !*end && (*folder)[strlen(folder_prefix)] != '0')
            error_free(connect_to_user(uid, key, SOCK_NONBLOCK, &fd));
        if (fd >= 0)
            vec_push(owners, uid);
    }
}

struct error *address_connect(const char *key, int *fd)
{
    uid_t uid;
    const char *end = parse_uid(key, &uid);
    return end && *end == '/' ? connect_to_user(uid, end + 1, 0, fd)
                              : connect_to_user(geteuid(), key, 0, fd);
}
