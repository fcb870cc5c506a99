// libdw opens a .dwo file by itself, with open() on a name from the traced program's DWARF, and has
// no call that hands it one. So graft defines open(), which libdw is bound to like any library, and
// takes over the search while a thread is asking for a split unit.
#include "image/split_units.h"

#include "image/internal.h"

#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

static __thread struct guard {
    bool is_up;
    const struct elf_file *skeletons; // NULL if libdw is to open nothing
} guard;

int guarded_open(const char *path, int flags, ...) __asm__("open");
int guarded_open64(const char *path, int flags, ...) __asm__("open64")
    __attribute__((alias("open")));

int guarded_open(const char *path, int flags, ...)
{
    if (guard.is_up) {
        errno = ENOENT;
        return guard.skeletons ? debug_file_open_split(guard.skeletons, path) : -1;
    }
    va_list arguments;
    va_start(arguments, flags);
    bool has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = has_mode ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return openat(AT_FDCWD, path, flags, mode);
}

void split_units_seal(Dwarf *dwarf)
{
    guard = (struct guard){.is_up = true};
    dwarf_getalt(dwarf); // it looks only once
    guard.is_up = false;
}

bool split_units_find_root(struct image *image, Dwarf_CU *unit, Dwarf_Die *root)
{
    Dwarf_Die split = {0};
    uint8_t type = 0;
    guard = (struct guard){true, image->debug_file.elf ? &image->debug_file : &image->file};
    int status = dwarf_cu_info(unit, NULL, &type, root, &split, NULL, NULL, NULL);
    guard.is_up = false;
    if (status == 0 && type == DW_UT_skeleton && split.addr) {
        split_units_seal(dwarf_cu_getdwarf(split.cu));
        *root = split;
    }
    return status == 0;
}
