#include "base/saved_root.h"
#include "image/internal.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// graft's own header, from the linker: it traces programs of the machine that it was built for.
extern const Elf64_Ehdr own_header __asm__("__ehdr_start");

// Far beyond any address space, and low enough that sums of addresses and sizes can't wrap.
static const uint64_t address_limit = 1ULL << 60;

static bool file_holds(const struct image *image, uint64_t offset, uint64_t size)
{
    return offset <= image->size && size <= image->size - offset;
}

static struct error *damaged(const struct image *image, const char *what)
{
    return error_hint(error_new("%s is cut short or corrupt: %s", image->facts.path, what),
                      "rebuild or reinstall it");
}

static struct error *check_header(const struct image *image, const void *bytes, size_t size)
{
    const char *path = image->facts.path;
    Elf64_Ehdr header = {0};
    memcpy(&header, bytes, size < sizeof header ? size : sizeof header);
    if (memcmp(header.e_ident, "#!", 2) == 0)
        return error_hint(error_new("%s is a script, not an ELF file", path),
                          "name its interpreter instead");
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return error_new("%s is not an ELF file", path);
    if (header.e_ident[EI_CLASS] == ELFCLASS32)
        return error_new("%s is a 32-bit file; graft traces only 64-bit programs", path);
    if (size < sizeof header || header.e_ident[EI_CLASS] != ELFCLASS64)
        return damaged(image, "its header is incomplete");
    if (header.e_ident[EI_DATA] != own_header.e_ident[EI_DATA] ||
        header.e_machine != own_header.e_machine)
        return error_new("%s is built for another architecture (ELF machine %u)", path,
                         header.e_machine);
    if (header.e_type == ET_REL)
        return error_hint(error_new("%s is an object file, not a program or library", path),
                          "name the file that it is linked into");
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return error_new("%s is not a program or shared library", path);

    uint64_t sections_size = (uint64_t)header.e_shnum * sizeof(Elf64_Shdr);
    if (header.e_shoff && !file_holds(image, header.e_shoff, sections_size))
        return damaged(image, "its section headers lie beyond its end");
    return NULL;
}

static struct error *read_segments(struct image *image)
{
    struct image_facts *facts = &image->facts;
    const Elf64_Ehdr *header = facts->header;
    if (!header->e_phnum || header->e_phentsize != sizeof(Elf64_Phdr) ||
        !file_holds(image, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)))
        return damaged(image, "its program headers are missing");
    facts->segment_count = header->e_phnum;
    facts->segments = arena_copy(&image->arena, image->contents + header->e_phoff, header->e_phnum,
                                 sizeof(Elf64_Phdr));

    for (size_t i = 0; i < facts->segment_count; i++) {
        const Elf64_Phdr *segment = &facts->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_filesz && !file_holds(image, segment->p_offset, segment->p_filesz))
            return damaged(image, "a segment lies beyond its end");
        if (segment->p_vaddr > address_limit || segment->p_memsz > address_limit ||
            segment->p_filesz > segment->p_memsz)
            return damaged(image, "a segment has an impossible address or size");
    }
    return image_find_segment(image, PT_LOAD) ? NULL : damaged(image, "it has nothing to load");
}

const Elf64_Phdr *image_find_segment(const struct image *image, uint32_t type)
{
    for (size_t i = 0; i < image->facts.segment_count; i++)
        if (image->facts.segments[i].p_type == type)
            return &image->facts.segments[i];
    return NULL;
}

const uint8_t *image_bytes_from(const struct image *image, uint64_t address, size_t *size)
{
    for (size_t i = 0; i < image->facts.segment_count; i++) {
        const Elf64_Phdr *segment = &image->facts.segments[i];
        uint64_t offset = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_filesz) {
            *size = segment->p_filesz - offset;
            return image->contents + segment->p_offset + offset;
        }
    }
    *size = 0;
    return NULL;
}

const uint8_t *image_bytes(const struct image *image, uint64_t address, size_t size)
{
    size_t held = 0;
    const uint8_t *bytes = image_bytes_from(image, address, &held);
    return size <= held ? bytes : NULL;
}

static void read_dynamic(struct image *image)
{
    const Elf64_Phdr *segment = image_find_segment(image, PT_DYNAMIC);
    const uint8_t *bytes = segment ? image_bytes(image, segment->p_vaddr, segment->p_filesz) : NULL;
    for (size_t i = 0; bytes && i < segment->p_filesz / sizeof(Elf64_Dyn); i++) {
        Elf64_Dyn entry;
        memcpy(&entry, bytes + i * sizeof entry, sizeof entry);
        if (entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag == DT_TEXTREL || (entry.d_tag == DT_FLAGS && entry.d_un.d_val & DF_TEXTREL))
            image->facts.has_text_relocations = true;
        vec_push(&image->dynamic, entry);
    }
}

uint64_t image_dynamic_value(const struct image *image, int64_t tag)
{
    vec_each (entry, &image->dynamic)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

static const char *text_at(const struct image *image, uint64_t address)
{
    size_t size = 0;
    const uint8_t *bytes = image_bytes_from(image, address, &size);
    return bytes && memchr(bytes, 0, size) ? (const char *)bytes : NULL;
}

const char *image_dynamic_text(const struct image *image, uint64_t offset)
{
    uint64_t table = image_dynamic_value(image, DT_STRTAB);
    return table && offset ? text_at(image, table + offset) : NULL;
}

static void add_region(struct image *image, struct region region)
{
    region.bytes = image_bytes(image, region.address, region.size);
    if (region.bytes && region.size)
        vec_push(&image->regions, region);
}

static void read_regions(struct image *image)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->file.elf, section));) {
        const Elf64_Shdr *header = gelf_getshdr(section, &(GElf_Shdr){0});
        if (header && header->sh_flags & SHF_ALLOC && header->sh_type != SHT_NOBITS)
            add_region(image, (struct region){.name = elf_file_section_name(&image->file, header),
                                              .address = header->sh_addr,
                                              .size = header->sh_size,
                                              .type = header->sh_type,
                                              .is_code = header->sh_flags & SHF_EXECINSTR,
                                              .is_writable = header->sh_flags & SHF_WRITE});
    }
    bool has_sections = image->regions.count;
    for (size_t i = 0; !has_sections && i < image->facts.segment_count; i++) {
        const Elf64_Phdr *segment = &image->facts.segments[i];
        if (segment->p_type == PT_LOAD)
            add_region(image, (struct region){.name = "",
                                              .address = segment->p_vaddr,
                                              .size = segment->p_filesz,
                                              .type = SHT_PROGBITS,
                                              .is_code = segment->p_flags & PF_X,
                                              .is_writable = segment->p_flags & PF_W});
    }

    ADDRESS_SORT(&image->regions);
    size_t kept = 0;
    uint64_t end = 0;
    vec_each (region, &image->regions) {
        if (region->address < end)
            continue;
        end = region->address + region->size;
        image->regions.items[kept++] = *region;
    }
    image->regions.count = kept;
}

const struct region *image_regions(const struct image *image, size_t *count)
{
    *count = image->regions.count;
    return image->regions.items;
}

const struct region *image_region_at(const struct image *image, uint64_t address)
{
    size_t rank = ADDRESS_RANK(image->regions.items, image->regions.count, address);
    const struct region *region = rank ? &image->regions.items[rank - 1] : NULL;
    return region && address - region->address < region->size ? region : NULL;
}

const struct region *image_find_region(const struct image *image, const char *name)
{
    vec_each (region, &image->regions)
        if (strcmp(region->name, name) == 0)
            return region;
    return NULL;
}

const uint8_t *image_load_region(const struct image *image, const struct region *region)
{
    snapshot_load(image->file.snapshot, (uint64_t)(region->bytes - image->contents), region->size);
    return region->bytes;
}

void image_keep_open(struct image *image, bool keeps_open)
{
    snapshot_keep_open(image->file.snapshot, keeps_open);
}

// Without section headers, names may lie in the same region as code.
void image_unload_code(struct image *image)
{
    vec_each (region, &image->regions)
        if (region->is_code && *region->name)
            snapshot_unload(image->file.snapshot, (uint64_t)(region->bytes - image->contents),
                            region->size);
}

static void read_facts(struct image *image)
{
    struct image_facts *facts = &image->facts;
    facts->soname = image_dynamic_text(image, image_dynamic_value(image, DT_SONAME));
    facts->name = facts->soname ? facts->soname : basename(facts->path);

    const Elf64_Phdr *interpreter = image_find_segment(image, PT_INTERP);
    if (interpreter && file_holds(image, interpreter->p_offset, interpreter->p_filesz))
        facts->interpreter =
            arena_strndup(&image->arena, (const char *)image->contents + interpreter->p_offset,
                          interpreter->p_filesz);

    const void *build_id = NULL;
    ssize_t build_id_size = dwelf_elf_gnu_build_id(image->file.elf, &build_id);
    if (build_id_size > 0) {
        facts->build_id = arena_copy(&image->arena, build_id, (size_t)build_id_size, 1);
        facts->build_id_size = (size_t)build_id_size;
    }

    Elf_Data *comment = elf_getdata(elf_file_find_section(&image->file, ".comment"), NULL);
    facts->names_clang =
        comment && comment->d_buf && memmem(comment->d_buf, comment->d_size, "clang", 5);
    // Packagers remove the comment, but lld and mold also put the unwind rules before the code.
    const struct region *text = image_find_region(image, ".text");
    const struct region *frames = image_find_region(image, ".eh_frame");
    facts->linker_may_fold = (text && frames && frames->address < text->address) ||
                             elf_file_find_section(&image->file, ".note.gnu.gold-version");
    GElf_Shdr dwarf;
    if (gelf_getshdr(elf_file_find_section(&image->file, ".debug_info"), &dwarf))
        facts->own_dwarf_size = dwarf.sh_size;
    facts->is_go = image_find_region(image, ".go.buildinfo") ||
                   image_find_region(image, ".note.go.buildid") ||
                   image_find_region(image, ".gopclntab");
}

static struct error *not_regular(const char *path, bool is_directory)
{
    return error_new("%s is %s, not an ELF file", path,
                     is_directory ? "a directory" : "a device or pipe");
}

// Turns away what is no program before any of it is copied.
static struct error *check_file(struct image *image, int fd)
{
    const char *path = image->facts.path;
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_os(errno, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return not_regular(path, S_ISDIR(status.st_mode));
    image->size = (size_t)status.st_size;
    Elf64_Ehdr header;
    ssize_t size = pread(fd, &header, sizeof header, 0);
    if (size < 0)
        return error_os(errno, "cannot read %s", path);
    return check_header(image, &header, (size_t)size);
}

static struct error *read_headers(struct image *image)
{
    image->contents = snapshot_bytes(image->file.snapshot, &image->size);
    TRY(check_header(image, image->contents, image->size));
    if (!image->file.elf)
        return damaged(image, elf_errmsg(-1));
    image->facts.header = elf64_getehdr(image->file.elf);
    TRY(read_segments(image));
    read_dynamic(image);
    read_regions(image);
    read_facts(image);
    return NULL;
}

struct error *image_open_fd(int fd, const char *path, const struct file_location *location,
                            struct image **out)
{
    scoped_fd owned = fd;
    scoped(image) image = xcalloc(1, sizeof *image);
    image->facts.path = arena_strdup(&image->arena, path);
    image->stamp = file_stamp_of_fd(owned);
    TRY(check_file(image, owned));
    struct file_location own = {.root = SAVED_ROOT_OWN, .path = path};
    TRY(elf_file_open(&image->file, owned, path, location ? location : &own));
    scoped(error) error = read_headers(image);
    TRY(image_check(image));
    TRY(take(error));
    *out = take(image);
    return NULL;
}

struct error *image_open(const char *path, struct image **image)
{
    int fd = saved_root_open(SAVED_ROOT_OWN, path);
    if (fd < 0 && (errno == EISDIR || errno == ENODEV))
        return not_regular(path, errno == EISDIR);
    if (fd < 0)
        return error_os(errno, "cannot open %s", path);
    return image_open_fd(fd, path, NULL, image);
}

char *image_real_path(const struct image *image, const char *path)
{
    return saved_root_real_path(image->file.root, path ? path : image->file.path);
}

void image_free(struct image *image)
{
    if (!image)
        return;
    if (image->attachment)
        image->release_attachment(image->attachment);
    dwarf_end(image->dwarf);
    dwarf_end(image->shared_dwarf);
    if (image->cfi)
        dwarf_cfi_end(image->cfi);
    elf_file_close(&image->debug_file);
    elf_file_close(&image->shared_debug_file);
    elf_file_close(&image->file);

    vec_fini(&image->dynamic);
    vec_fini(&image->regions);
    vec_fini(&image->own_symbols);
    map_fini(&image->own_symbols.by_name);
    vec_fini(&image->debug_symbols);
    map_fini(&image->debug_symbols.by_name);
    elf_end(image->mini_debug_elf);
    strbuf_fini(&image->mini_debug_info);
    vec_fini(&image->imports);
    vec_fini(&image->own_functions);
    vec_fini(&image->functions);
    vec_fini(&image->unwind_entries);
    free(image->own_symbols.prefixes);
    free(image->debug_symbols.prefixes);
    address_index_fini(&image->unwind_index);
    address_index_fini(&image->own_functions.index);
    address_index_fini(&image->functions.index);
    vec_fini(&image->unit_ranges);
    arena_fini(&image->arena);
    free(image);
}

bool image_is_stale(const struct image *image)
{
    return elf_file_is_stale(&image->file) || elf_file_is_stale(&image->debug_file) ||
           elf_file_is_stale(&image->shared_debug_file);
}

struct error *image_check(const struct image *image)
{
    const struct elf_file *files[] = {&image->file, &image->debug_file, &image->shared_debug_file};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (elf_file_is_stale(files[i]))
            return file_changed_error(i ? files[i]->path : image->facts.path);
    return NULL;
}

struct snapshot *image_snapshot(const struct image *image)
{
    return image->file.snapshot;
}

const struct image_facts *image_facts(const struct image *image)
{
    return &image->facts;
}

struct Elf *image_elf(const struct image *image)
{
    return image->file.elf;
}

void *image_attachment(const struct image *image)
{
    return image->attachment;
}

void image_attach(struct image *image, void *attachment, void (*release)(void *attachment))
{
    image->attachment = attachment;
    image->release_attachment = release;
}
