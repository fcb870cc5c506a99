// libdw opens a .dwo or .dwp file by itself, with open() on a name from the traced program's DWARF,
// and has no call that hands it one. It learns the folder to search from realpath() on the
// descriptor of the main file, which a snapshot lacks. So graft defines both functions, which libdw
// is bound to like any library's, and answers for them while a thread is in such a call of libdw.
#include "image/split_units.h"

#include "base/file.h"
#include "base/saved_root.h"
#include "image/internal.h"

#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

static __thread struct interception {
    bool is_active;
    const struct elf_file *referrer; // has the skeleton units; NULL if libdw is to open nothing
} interception;

// libdw maps what it is given, so it gets a copy that nobody else can change.
static int open_split_file(const struct elf_file *referrer, const char *path)
{
    scoped_fd fd = saved_root_open(referrer->root, path);
    if (fd < 0 && referrer->root != SAVED_ROOT_OWN) {
        // A container seldom has the folder in which the program was built.
        scoped_free char *folder = elf_file_folder(referrer);
        scoped_free char *beside = xformat("%s/%s", folder, basename(path));
        fd = saved_root_open(referrer->root, beside);
    }
    char magic[SELFMAG];
    bool is_elf =
        fd >= 0 && file_read_at(fd, magic, SELFMAG, 0) && memcmp(magic, ELFMAG, SELFMAG) == 0;
    return is_elf ? file_copy_to_memory(fd, "split-dwarf") : -1;
}

int intercepted_open(const char *path, int flags, ...) __asm__("open");
int intercepted_open64(const char *path, int flags, ...) __asm__("open64")
    __attribute__((alias("open")));
char *intercepted_realpath(const char *path, char *resolved) __asm__("realpath");

int intercepted_open(const char *path, int flags, ...)
{
    if (interception.is_active) {
        errno = ENOENT;
        return interception.referrer ? open_split_file(interception.referrer, path) : -1;
    }
    va_list arguments;
    va_start(arguments, flags);
    bool has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = has_mode ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return openat(AT_FDCWD, path, flags, mode);
}

static __thread const char *path_for_libdw;

char *intercepted_realpath(const char *path, char *resolved)
{
    char *real = path_for_libdw ? xstrdup(path_for_libdw) : canonicalize_file_name(path);
    if (!real || !resolved)
        return real;
    size_t size = strlen(real) + 1;
    if (size <= PATH_MAX)
        memcpy(resolved, real, size);
    else
        errno = ENAMETOOLONG;
    free(real);
    return size <= PATH_MAX ? resolved : NULL;
}

Dwarf *split_units_begin_dwarf(const struct elf_file *file)
{
    scoped_free char *real = saved_root_real_path(file->root, file->path);
    path_for_libdw = real ? real : *file->path == '/' ? file->path : NULL;
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    path_for_libdw = NULL;
    return dwarf;
}

void split_units_forbid_alt_search(Dwarf *dwarf)
{
    interception = (struct interception){.is_active = true};
    dwarf_getalt(dwarf); // it looks only once
    interception.is_active = false;
}

bool split_units_find_root(struct image *image, Dwarf_CU *unit, Dwarf_Die *root)
{
    Dwarf_Die split = {0};
    uint8_t type = 0;
    interception =
        (struct interception){true, image->debug_file.elf ? &image->debug_file : &image->file};
    int status = dwarf_cu_info(unit, NULL, &type, root, &split, NULL, NULL, NULL);
    interception.is_active = false;
    if (status == 0 && type == DW_UT_skeleton && split.addr) {
        split_units_forbid_alt_search(dwarf_cu_getdwarf(split.cu));
        *root = split;
    }
    return status == 0;
}
