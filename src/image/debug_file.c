// Finds debug information in the places where debuggers look for it. A file counts only if its
// build ID or checksum proves that it belongs to the image: a stale one would give wrong values.
// A name in a file is resolved in the root that the file was found in.
#include "base/strbuf.h"
#include "image/debuginfod.h"
#include "image/internal.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <sys/stat.h>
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

static bool is_proven(Elf *elf, const struct proof *proof)
{
    const void *build_id = NULL;
    ssize_t id_size = dwelf_elf_gnu_build_id(elf, &build_id);
    if (id_size > 0 && proof->build_id_size)
        return (size_t)id_size == proof->build_id_size &&
               memcmp(build_id, proof->build_id, proof->build_id_size) == 0;
    size_t size = 0;
    const char *contents = elf_rawfile(elf, &size);
    return proof->has_checksum && contents &&
           crc32_z(0, (const Bytef *)contents, size) == proof->checksum;
}

static bool has_dwarf(const struct elf_file *file)
{
    return elf_file_find_section(file, ".debug_info") ||
           elf_file_find_section(file, ".zdebug_info");
}

static bool is_same_file(const struct stat *status, int fd)
{
    struct stat other;
    return fstat(fd, &other) == 0 && other.st_dev == status->st_dev &&
           other.st_ino == status->st_ino;
}

// Takes `fd`.
static bool try_fd(const struct debug_file_search *search, int fd, int root_fd, const char *path)
{
    scoped_fd owned = fd;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || is_same_file(&status, search->image->file.fd))
        return false;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (!elf || !elf64_getehdr(elf) || !is_proven(elf, &search->proof)) {
        elf_end(elf);
        return false;
    }
    *search->found =
        (struct elf_file){take_fd(&owned), elf, root_fd, arena_strdup(&search->image->arena, path)};
    return true;
}

static bool try_path(const struct debug_file_search *search, int root_fd, const char *folder,
                     const char *name)
{
    scoped_free char *path = xformat("%s/%s", folder, name);
    return try_fd(search, root_open(root_fd, path), root_fd, path);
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
    int root_fd = search->image->file.root_fd;
    bool tries_own = root_fd != ROOT_OWN && !leads_up(name);
    char *rest = NULL;
    for (char *folder = strtok_r(folders, ":", &rest); folder;
         folder = strtok_r(NULL, ":", &rest)) {
        // A relative folder starts at graft's working directory.
        if ((*folder == '/' || root_fd == ROOT_OWN) && try_path(search, root_fd, folder, name))
            return true;
        if (tries_own && try_path(search, ROOT_OWN, folder, name))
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
    int root_fd = search->image->file.root_fd;
    scoped_free char *hidden = xformat(".debug/%s", link);
    scoped_free char *beside = xformat("%s/%s", folder, link);
    return try_path(search, root_fd, folder, link) || try_path(search, root_fd, folder, hidden) ||
           try_debug_folders(search, beside);
}

static bool try_debuginfod(const struct debug_file_search *search)
{
    if (!search->image->may_download)
        return false;
    int fd = debuginfod_download(search->proof.build_id, search->proof.build_id_size,
                                 search->image->facts.name);
    return try_fd(search, fd, ROOT_OWN, "");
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
    if (try_path(&search, referrer->root_fd, *link == '/' ? "" : folder, link) ||
        try_build_id(&search) || try_debuginfod(&search))
        image->shared_dwarf = dwarf_begin_elf(search.found->elf, DWARF_C_READ, NULL);

    if (!image->shared_dwarf) {
        // Half of the types would be missing, or libdw would take them from a stale file.
        dwarf_end(take(image->dwarf));
        return;
    }
    split_units_seal(image->shared_dwarf);
    dwarf_setalt(image->dwarf, image->shared_dwarf);
}

int debug_file_open_split(const struct elf_file *referrer, const char *path)
{
    int fd = root_open(referrer->root_fd, path);
    if (fd >= 0 || referrer->root_fd == ROOT_OWN)
        return fd;
    // libdw looks beside the referrer too, but can't tell where that is in a container.
    scoped_free char *folder = elf_file_folder(referrer);
    scoped_free char *beside = xformat("%s/%s", folder, basename(path));
    return root_open(referrer->root_fd, beside);
}

struct Dwarf *image_dwarf(struct image *image)
{
    if (image->is_dwarf_sought)
        return image->dwarf;
    image->is_dwarf_sought = true;
    const struct elf_file *file = has_dwarf(&image->file) ? &image->file : debug_file_find(image);
    if (file && has_dwarf(file))
        image->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (image->dwarf)
        attach_shared_file(image, file);
    if (image->dwarf)
        split_units_seal(image->dwarf);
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
