// Finds debug information in the places where debuggers look for it. A file counts only if its
// build ID or checksum proves that it belongs to the image: a stale one would give wrong values.
// A name in a file is resolved in the root that the file was found in.
#include "image/debug_file.h"

#include "base/saved_root.h"
#include "base/strbuf.h"
#include "image/debuginfod.h"
#include "image/internal.h"
#include "image/split_units.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

// How the wanted file is recognised.
struct proof {
    const uint8_t *build_id;
    size_t build_id_size;
    bool has_checksum;
    uint32_t checksum;
};

struct debug_file_search {
    struct image *image;
    struct proof proof;
    struct elf_file *found;
};

static bool has_checksum(int fd, uint32_t wanted)
{
    uint8_t chunk[16384];
    uLong checksum = 0;
    for (ssize_t count; (count = read(fd, chunk, sizeof chunk)) > 0;)
        checksum = crc32_z(checksum, chunk, (size_t)count);
    return checksum == wanted;
}

static bool is_proven(const struct elf_file *file, int fd, const struct proof *proof)
{
    const void *build_id = NULL;
    ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &build_id);
    if (id_size > 0 && proof->build_id_size)
        return (size_t)id_size == proof->build_id_size &&
               memcmp(build_id, proof->build_id, proof->build_id_size) == 0;
    return proof->has_checksum && has_checksum(fd, proof->checksum) &&
           snapshot_revalidate(file->snapshot, fd);
}

static bool has_dwarf(const struct elf_file *file)
{
    return elf_file_find_section(file, ".debug_info") ||
           elf_file_find_section(file, ".zdebug_info");
}

// Takes `fd`.
static bool try_fd(const struct debug_file_search *search, int fd, uint64_t root, const char *path)
{
    scoped_fd owned = fd;
    struct file_stamp stamp = file_stamp_of_fd(owned);
    if (owned < 0 || file_stamps_equal(&stamp, &search->image->stamp))
        return false;
    struct elf_file *file = search->found;
    struct file_location location = {.root = root, .path = path};
    if (!error_discard(elf_file_open(file, owned, path, &location)) && file->elf &&
        is_proven(file, owned, &search->proof))
        return true;
    elf_file_close(file);
    return false;
}

static bool try_path(const struct debug_file_search *search, uint64_t root, const char *folder,
                     const char *name)
{
    scoped_free char *path = xformat("%s/%s", folder, name);
    return try_fd(search, saved_root_open(root, path), root, path);
}

static bool leads_up(const char *name)
{
    scoped_free char *path = xformat("/%s/", name);
    return strstr(path, "/../");
}

// Tries `name` under each folder that mirrors the file system with debug files. graft's own such
// folders serve a container too, but its names stay inside them.
static bool try_debug_folders(const struct debug_file_search *search, const char *name)
{
    const char *extra = getenv("GRAFT_DEBUG_PATH");
    scoped_free char *folders = xformat("%s:/usr/lib/debug", extra ? extra : "");
    uint64_t root = search->image->file.root;
    bool tries_own = root != SAVED_ROOT_OWN && !leads_up(name);
    char *rest = NULL;
    for (char *folder = strtok_r(folders, ":", &rest); folder;
         folder = strtok_r(NULL, ":", &rest)) {
        // A relative folder starts at graft's working directory.
        if ((*folder == '/' || root == SAVED_ROOT_OWN) && try_path(search, root, folder, name))
            return true;
        if (tries_own && try_path(search, SAVED_ROOT_OWN, folder, name))
            return true;
    }
    return false;
}

static bool try_build_id(const struct debug_file_search *search)
{
    if (search->proof.build_id_size < 2)
        return false;
    scoped_strbuf name = {0};
    strbuf_format(&name, ".build-id/%02x/", search->proof.build_id[0]);
    for (size_t i = 1; i < search->proof.build_id_size; i++)
        strbuf_format(&name, "%02x", search->proof.build_id[i]);
    strbuf_add(&name, ".debug");
    return try_debug_folders(search, name.bytes);
}

static bool try_link(const struct debug_file_search *search, const char *link)
{
    scoped_free char *folder = elf_file_folder(&search->image->file);
    uint64_t root = search->image->file.root;
    scoped_free char *hidden = xformat(".debug/%s", link);
    scoped_free char *beside = xformat("%s/%s", folder, link);
    return try_path(search, root, folder, link) || try_path(search, root, folder, hidden) ||
           try_debug_folders(search, beside);
}

static bool try_debuginfod(const struct debug_file_search *search)
{
    if (!search->image->may_download)
        return false;
    int fd = debuginfod_download(search->proof.build_id, search->proof.build_id_size,
                                 search->image->facts.name);
    scoped_free char *path = file_path_of_fd(fd);
    return try_fd(search, fd, SAVED_ROOT_OWN, path);
}

const struct elf_file *debug_file_find(struct image *image)
{
    if (!image->is_debug_file_sought && !has_dwarf(&image->file)) {
        struct debug_file_search search = {.image = image,
                                           .proof = {.build_id = image->facts.build_id,
                                                     .build_id_size = image->facts.build_id_size},
                                           .found = &image->debug_file};
        const char *link = dwelf_elf_gnu_debuglink(image->file.elf, &search.proof.checksum);
        search.proof.has_checksum = link;
        if (!try_build_id(&search) && !(link && try_link(&search, link)))
            try_debuginfod(&search);
    }
    image->is_debug_file_sought = true;
    return image->debug_file.elf ? &image->debug_file : NULL;
}

// dwz moves what several files have in common to one more, and names it in each of them.
static void attach_shared_file(struct image *image, const struct elf_file *referrer)
{
    const char *link = NULL;
    const void *build_id = NULL;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(image->dwarf, &link, &build_id);
    if (size <= 0)
        return;
    struct debug_file_search search = {
        .image = image,
        .proof = {.build_id = build_id, .build_id_size = (size_t)size},
        .found = &image->shared_debug_file};
    scoped_free char *folder = elf_file_folder(referrer);
    if (try_path(&search, referrer->root, *link == '/' ? "" : folder, link) ||
        try_build_id(&search) || try_debuginfod(&search))
        image->shared_dwarf = dwarf_begin_elf(search.found->elf, DWARF_C_READ, NULL);

    if (!image->shared_dwarf) {
        // Half of the types would be missing, or libdw would take them from a stale file.
        dwarf_end(take(image->dwarf));
        return;
    }
    split_units_forbid_alt_search(image->shared_dwarf);
    dwarf_setalt(image->dwarf, image->shared_dwarf);
}

struct Dwarf *image_dwarf(struct image *image)
{
    if (image->is_dwarf_sought)
        return image->dwarf;
    image->is_dwarf_sought = true;
    const struct elf_file *file = has_dwarf(&image->file) ? &image->file : debug_file_find(image);
    if (file && has_dwarf(file))
        image->dwarf = split_units_begin_dwarf(file);
    if (image->dwarf)
        attach_shared_file(image, file);
    if (image->dwarf)
        split_units_forbid_alt_search(image->dwarf);
    return image->dwarf;
}

bool image_has_own_dwarf(const struct image *image)
{
    return has_dwarf(&image->file);
}

bool image_could_download(const struct image *image)
{
    if (image->may_download || image->dwarf || !debuginfod_is_usable())
        return false;
    return has_dwarf(&image->file)
               ? elf_file_find_section(&image->file, ".gnu_debugaltlink") != NULL
               : image->facts.build_id_size > 0;
}

void image_download(struct image *image)
{
    if (!image_could_download(image))
        return;
    image->may_download = true;
    image->is_debug_file_sought = image->debug_file.elf;
    image->is_dwarf_sought = image->shared_debug_file.elf;
    image_dwarf(image);
}
