#include "image/elf_file.h"

#include "base/saved_root.h"

#include <string.h>

// libelf rewrites the header of a section when it decompresses that.
static void allow_header_writes(struct snapshot *snapshot, Elf *elf)
{
    size_t count = 0;
    if (elf_getshdrnum(elf, &count) == 0)
        snapshot_allow_writes(snapshot, elf64_getehdr(elf)->e_shoff, count * sizeof(Elf64_Shdr));
}

struct error *elf_file_open(struct elf_file *file, int fd, const char *name,
                            const struct file_location *location)
{
    *file = (struct elf_file){.root = location->root, .path = xstrdup(location->path)};
    TRY(snapshot_new(fd, name, location, &file->snapshot));
    size_t size = 0;
    uint8_t *bytes = snapshot_bytes(file->snapshot, &size);
    elf_version(EV_CURRENT);
    file->elf = elf_memory((char *)bytes, size);
    if (elf64_getehdr(file->elf))
        allow_header_writes(file->snapshot, file->elf);
    else
        elf_end(take(file->elf));
    return NULL;
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    snapshot_cleanup(&file->snapshot);
    free(file->path);
    *file = (struct elf_file){0};
}

bool elf_file_is_stale(const struct elf_file *file)
{
    return file->snapshot && snapshot_is_stale(file->snapshot);
}

const char *elf_file_section_name(const struct elf_file *file, const Elf64_Shdr *header)
{
    size_t names = 0;
    const char *name =
        elf_getshdrstrndx(file->elf, &names) ? NULL : elf_strptr(file->elf, names, header->sh_name);
    return name ? name : "";
}

Elf_Scn *elf_file_find_section(const struct elf_file *file, const char *name)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const Elf64_Shdr *header = gelf_getshdr(section, &(GElf_Shdr){0});
        if (header && header->sh_type != SHT_NOBITS &&
            strcmp(elf_file_section_name(file, header), name) == 0)
            return section;
    }
    return NULL;
}

bool elf_file_load_section(const struct elf_file *file, Elf_Scn *section)
{
    const Elf64_Shdr *header = gelf_getshdr(section, &(GElf_Shdr){0});
    return !header || header->sh_type == SHT_NOBITS ||
           snapshot_load(file->snapshot, header->sh_offset, header->sh_size);
}

char *elf_file_folder(const struct elf_file *file)
{
    char *folder = saved_root_real_path(file->root, file->path);
    folder = folder ? folder : xstrdup(file->path);
    char *slash = strrchr(folder, '/');
    *(slash ? slash : folder) = 0;
    return folder;
}
