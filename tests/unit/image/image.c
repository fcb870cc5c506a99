// Reads this program and the C library: whole, without section headers, cut and corrupted.
//
// GRAFT_SEEDS=N tries N corruptions.
#include "image/image.h"

#include "arch/analysis.h"
#include "arch/evidence.h"
#include "arch/exits.h"
#include "arch/patch.h"
#include "base/file.h"
#include "image/libraries.h"
#include "image/lines.h"
#include "image/sdt.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>

#include <cmocka.h>

__attribute__((used)) static long some_data = 7;

enum { PROBED_LINE = __LINE__ + 3 };
__attribute__((noinline, used)) static void probed(int value)
{
    DTRACE_PROBE1(unit, probed, value);
}

static struct error *open_bytes(const void *bytes, size_t size, struct image **image)
{
    int fd = memfd_create("copy", MFD_CLOEXEC);
    assert_null(file_write_fd(fd, "copy", bytes, size));
    return image_open_fd(fd, "copy", NULL, image);
}

static void read_file(const char *path, struct strbuf *contents)
{
    assert_null(file_read(path, 1 << 30, contents));
}

static void check_error(struct error *error, const char *words)
{
    assert_non_null(error);
    if (!strstr(error->message, words))
        fail_msg("no \"%s\" in \"%s\"", words, error->message);
    error_free(error);
}

static void names_what_it_cannot_read(void **state)
{
    (void)state;
    struct image *image = NULL;
    check_error(image_open("/no/such/file", &image), "No such file");
    check_error(image_open("/", &image), "a directory");
    check_error(image_open("/dev/null", &image), "a device");
    check_error(open_bytes("", 0, &image), "not an ELF file");
    check_error(open_bytes("#!/bin/sh\n", 10, &image), "a script");

    scoped_strbuf self = {0};
    read_file("/proc/self/exe", &self);
    for (size_t size = SELFMAG; size < self.length; size += size / 2 + 1)
        check_error(open_bytes(self.bytes, size, &image), "cut short");
    Elf64_Ehdr *header = (Elf64_Ehdr *)self.bytes;
    header->e_type = ET_REL;
    check_error(open_bytes(self.bytes, self.length, &image), "an object file");
    header->e_machine = EM_S390;
    check_error(open_bytes(self.bytes, self.length, &image), "another architecture");
    header->e_ident[EI_CLASS] = ELFCLASS32;
    check_error(open_bytes(self.bytes, self.length, &image), "32-bit");
    assert_null(image);
}

static const char *public_name(struct image *image, const char *alias)
{
    return image_function_at(image, image_find_symbol(image, alias)->address)->symbols[0]->name;
}

static void check_c_library(struct image *libc)
{
    assert_string_equal(image_facts(libc)->name, "libc.so.6");
    assert_string_equal(public_name(libc, "__libc_malloc"), "malloc");
    assert_string_equal(public_name(libc, "cfree"), "free");
    assert_string_equal(public_name(libc, "open64"), "open");
    assert_int_equal(image_find_symbol(libc, "memcpy")->type, STT_GNU_IFUNC);
    assert_false(image_find_symbol(libc, "realpath")->is_old_version);
    assert_true(image_find_symbol(libc, "cfree")->is_old_version);
    assert_true(image_imports(libc, "_rtld_global"));
    assert_null(image_find_symbol(libc, "_rtld_global"));
}

static void reads_a_library_with_or_without_sections(void **state)
{
    (void)state;
    scoped(image) libc = libraries_find("libc.so.6", NULL);
    check_c_library(libc);
    uint64_t plt = image_find_region(libc, ".plt")->address;
    assert_null(image_own_function_at(libc, plt));

    scoped_strbuf contents = {0};
    read_file(image_facts(libc)->path, &contents);
    Elf64_Ehdr *header = (Elf64_Ehdr *)contents.bytes;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    scoped(image) bare = NULL;
    assert_null(open_bytes(contents.bytes, contents.length, &bare));
    check_c_library(bare);
    assert_null(image_own_function_at(bare, plt));
    size_t count = 0;
    for (const struct function *function = image_own_functions(libc, &count); count--; function++)
        assert_int_equal(image_own_function_at(bare, function->address)->size, function->size);
}

static void finds_probes_lines_data_and_libraries(void **state)
{
    (void)state;
    scoped(image) self = NULL;
    assert_null(image_open("/proc/self/exe", &self));
    scoped_vec struct sdt_notes notes = {0};
    sdt_find_notes(self, &notes);
    assert_int_equal(notes.count, 1);
    assert_string_equal(notes.items->provider, "unit");
    assert_string_equal(notes.items->name, "probed");
    assert_memory_equal(notes.items->operands, "-4@", 3);
    assert_string_equal(image_function_at(self, notes.items->address)->symbols[0]->name, "probed");

    int line = 0;
    assert_non_null(strstr(lines_find(self, notes.items->address, &line), "image.c"));
    assert_int_equal(line, PROBED_LINE);
    const struct symbol *data = image_find_any_symbol(self, "some_data");
    assert_memory_equal(image_bytes(self, data->address, sizeof some_data), &some_data,
                        sizeof some_data);

    scoped_libraries needed = {0};
    libraries_open_needed(self, &needed);
    assert_false(needed.is_incomplete);
    size_t found = 0;
    vec_each (library, &needed)
        found += image_find_symbol(*library, "qsort_r") &&
                 image_find_symbol(*library, "gnu_get_libc_version");
    assert_int_equal(found, 1);
    assert_null(libraries_find("libno-such-thing.so.1", self));
}

// Returns the number of functions.
static size_t use_everything(struct image *image)
{
    size_t count = 0;
    scoped_vec vec(struct site) sites = {0};
    scoped_vec struct addresses found = {0};
    scoped_vec struct function_exits exits = {0};
    const struct function *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++) {
        const char *reason = NULL;
        analysis_entry_kind(image, &functions[i], &reason);
        exits_find(image, functions[i].address, NULL, &exits);
        evidence_is_ordinary(image, functions[i].address);
        vec_push(&sites, (struct site){functions[i].address, SITE_ENTRY, 0, {0}});
        vec_push(
            &sites,
            (struct site){functions[i].address + functions[i].size / 2, SITE_INSTRUCTION, 0, {0}});
    }
    vec_each (exit, &exits)
        vec_push(&sites, (struct site){exit->address, SITE_INSTRUCTION, 0, {0}});
    scoped_map doubtful = {0};
    scoped_vec struct ranges ranges = {0};
    evidence_list_doubtful_exports(image, &doubtful);
    evidence_list_ranges(image, 0, &doubtful, &ranges);
    if (count)
        analysis_find_implementations(image, functions[count / 2].address, &found);
    analysis_find_syscalls(image, (long[]){0}, 1, &found);
    scoped_vec struct sdt_notes notes = {0};
    sdt_find_notes(image, &notes);
    scoped_libraries needed = {0};
    libraries_open_needed(image, &needed);

    scoped(patch_set) set = patch_set_new(image, sites.items, sites.count);
    scoped_free uint8_t *code = xcalloc(patch_set_code_size(set) + 1, 1);
    scoped_free struct patch_write *writes =
        xcalloc(patch_set_write_count(set) + 1, sizeof *writes);
    error_discard(patch_set_emit(set, 0, 1 << 30, code, writes));
    return count;
}

static void survives_corruption(void **state)
{
    (void)state;
    scoped(image) sample = libraries_find("libcmocka.so.0", NULL);
    scoped_strbuf contents = {0};
    read_file(image_facts(sample)->path, &contents);
    size_t region_count = 0, opened = 0, refused = 0;
    const struct region *regions = image_regions(sample, &region_count);
    const Elf64_Ehdr *header = image_facts(sample)->header;

    const char *seeds = getenv("GRAFT_SEEDS");
    for (unsigned seed = seeds ? (unsigned)strtoul(seeds, NULL, 10) : 600; seed; seed--) {
        unsigned short random[3] = {1, (unsigned short)seed, (unsigned short)(seed >> 16)};
        const struct region *region = &regions[(size_t)nrand48(random) % region_count];
        const struct {
            size_t offset, size;
        } areas[] = {{0, header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr)},
                     {header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)},
                     {(size_t)(region->bytes - image_bytes(sample, 0, 1)), region->size}};
        size_t offset = areas[seed % 3].offset, size = areas[seed % 3].size;
        scoped_free uint8_t *copy =
            memcpy(xcalloc(contents.length, 1), contents.bytes, contents.length);
        for (long changes = 1 + nrand48(random) % 40; changes; changes--)
            copy[offset + (size_t)nrand48(random) % size] =
                (uint8_t)(changes % 4 ? nrand48(random) : 0xff);

        scoped(image) image = NULL;
        if (error_discard(open_bytes(copy, contents.length, &image)))
            refused++;
        else
            opened += use_everything(image) > 0;
    }
    assert_true(refused > 0 && opened > refused);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_what_it_cannot_read),
        cmocka_unit_test(reads_a_library_with_or_without_sections),
        cmocka_unit_test(finds_probes_lines_data_and_libraries),
        cmocka_unit_test(survives_corruption),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
