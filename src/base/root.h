// Paths that someone else chose: a traced process, or a file that it has loaded. Such a path is
// resolved as if `root_fd` were "/", so no symbolic link and no ".." leads out of a container. What
// it names is checked through an O_PATH descriptor, since merely opening a device can act on it,
// and opening a named pipe waits.
//
// These functions return -1 or NULL, and set errno, if they fail.
#pragma once

// In place of a descriptor: graft's own root and working directory.
enum { ROOT_OWN = -1 };

// An O_PATH descriptor of whatever `path` names.
int root_find(int root_fd, const char *path);
// As realpath(). The caller frees the result.
char *root_real_path(int root_fd, const char *path);

// Opens a stored, regular file for reading. errno is EISDIR for a directory, and ENODEV for a
// device, a pipe, a socket or a file that the kernel makes up.
int root_open(int root_fd, const char *path);
// The same for the result of root_find(), which stays the caller's.
int root_open_found(int path_fd);
