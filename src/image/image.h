// An ELF executable or library, as it is on disk. Every address here is the file's own.
// An image owns all that it returns, reads each part on first use, and serves one thread at a time.
#pragma once

#include "base/error.h"

#include <elf.h>
#include <stdint.h>

struct image;

// A file that is missing, no ELF, 32-bit, foreign, relocatable or cut short is an error.
MUST_USE struct error *image_open(const char *path, struct image **image);
// Opens a file of another process and takes `fd`. `path` is the name that the process knows it by,
// and its debug files are looked for under `root` ("/proc/PID/root", or NULL) as well as here.
MUST_USE struct error *image_open_fd(int fd, const char *path, const char *root,
                                     struct image **image);
void image_free(struct image *image);
DEFINE_SCOPED(image)

struct image_facts {
    const char *path;
    const char *name;        // the soname, else the file name
    const char *interpreter; // NULL for a static program or a library
    const Elf64_Ehdr *header;
    const Elf64_Phdr *segments;
    size_t segment_count;
    bool is_go;
    bool has_text_relocations;
};

const struct image_facts *image_facts(const struct image *image);

// The `size` bytes at `address`, or NULL unless the file holds them all.
const uint8_t *image_bytes(const struct image *image, uint64_t address, size_t size);

struct symbol {
    const char *name; // as in the file, without a version
    uint64_t address, size;
    uint8_t type, binding; // STT_ and STB_
    bool is_dynamic;       // exported through .dynsym
    bool is_old_version;   // name@VERSION, not name@@VERSION
};

// Looks in .dynsym and the file's own .symtab alone, so it is cheap. NULL if it is not defined.
const struct symbol *image_find_symbol(struct image *image, const char *name);

// A run of code with its own symbol or unwind entry.
struct function {
    uint64_t address, size;
    const struct symbol *const *symbols; // its names, the most public first; none if it is stripped
    uint32_t symbol_count;
};

// All functions, by address, with the names that a debug file adds.
const struct function *image_functions(struct image *image, size_t *count);
const struct function *image_function_at(struct image *image, uint64_t address);

struct Elf *image_elf(const struct image *image);
// The debug information, wherever it lives; NULL if there is none.
struct Dwarf *image_dwarf(struct image *image);
