// An ELF executable or library, as it was on disk when it was opened. Every address here is the
// file's own. An image owns all that it returns, reads each part on first use, and serves one
// thread at a time.
//
// It reads snapshots (base/snapshot.h) and keeps no file open. What it has returned stays as it is
// whatever happens to the files, but a part that is first wanted after they have changed is lost.
// Symbols, functions and lines are then missing; whoever reads bytes or DWARF calls image_check()
// before acting on the result.
#pragma once

#include "base/error.h"
#include "base/snapshot.h"

#include <elf.h>
#include <stdint.h>

struct image;

// A file that is missing, no ELF, 32-bit, foreign, relocatable or cut short is an error.
MUST_USE struct error *image_open(const char *path, struct image **image);

// Opens a file of another process and takes `fd`. The paths that the file holds are resolved at
// `location`; for NULL, that is `path` in graft's own root.
MUST_USE struct error *image_open_fd(int fd, const char *path, const struct file_location *location,
                                     struct image **image);
void image_free(struct image *image);
DEFINE_SCOPED(image)

// Whether some part of the file, or of its debug files, was wanted too late.
bool image_is_stale(const struct image *image);
// The same as an error.
MUST_USE struct error *image_check(const struct image *image);
struct snapshot *image_snapshot(const struct image *image);

// Copies now what it takes to name an address, since the files may be gone by the time that one is
// named: the symbols and, unless the DWARF is large, the source lines.
void image_load_names(struct image *image);

// Frees the copy of its machine code, which is read from the file again if it is wanted.
void image_unload_code(struct image *image);
// See snapshot_keep_open().
void image_keep_open(struct image *image, bool keeps_open);

struct image_facts {
    const char *path;
    const char *name;        // the soname, else the file name
    const char *interpreter; // NULL for a static program or a library
    const Elf64_Ehdr *header;
    const Elf64_Phdr *segments;
    size_t segment_count;
    const char *soname; // or NULL
    const uint8_t *build_id;
    size_t build_id_size; // 0 if there is none
    bool is_go;
    bool names_clang; // in .comment, so clang built some of it
    bool has_text_relocations;
    bool linker_may_fold;    // its linker can fold identical functions, which GNU ld cannot
    uint64_t own_dwarf_size; // of its .debug_info, or 0
};

const struct image_facts *image_facts(const struct image *image);

// As realpath(), in the image's root: of the image itself for NULL. The caller frees the result.
char *image_real_path(const struct image *image, const char *path);

// The `size` bytes at `address`, or NULL unless the file holds them all.
const uint8_t *image_bytes(const struct image *image, uint64_t address, size_t size);

// The bytes from `address` to the end of what the file holds of its segment, or NULL.
const uint8_t *image_bytes_from(const struct image *image, uint64_t address, size_t *size);

// The first value of a DT_ tag, or 0.
uint64_t image_dynamic_value(const struct image *image, int64_t tag);

// Loaded bytes: a section or, in a file without section headers, a segment.
struct region {
    const char *name; // "" for a segment
    uint64_t address, size;
    const uint8_t *bytes;
    uint32_t type; // SHT_
    bool is_code, is_writable;
};

// By address, and never overlapping.
const struct region *image_regions(const struct image *image, size_t *count);
const struct region *image_region_at(const struct image *image, uint64_t address);
const struct region *image_find_region(const struct image *image, const char *name);
// The bytes of a region, for a caller that will read them all. Loading them at once is quicker.
const uint8_t *image_load_region(const struct image *image, const struct region *region);

struct symbol {
    const char *name; // as in the file, without a version
    uint64_t address, size;
    uint8_t type, binding; // STT_ and STB_
    bool is_dynamic;       // exported through .dynsym
    bool is_old_version;   // name@VERSION, not name@@VERSION
    bool is_protected;     // the file's own references can't be bound elsewhere
    uint16_t version;      // for image_version_name(); 0 unless it is dynamic
};

// Looks in the file's own tables alone: .dynsym, and .symtab or .gnu_debugdata. NULL if it is not
// defined.
const struct symbol *image_find_symbol(struct image *image, const char *name);
// The same, and then in the debug file. It finds data as well as code.
const struct symbol *image_find_any_symbol(struct image *image, const char *name);
// Whether the file refers to a symbol of this name that another object must define.
bool image_imports(struct image *image, const char *name);

// The name of a version that the file defines, or NULL for none.
const char *image_version_name(const struct image *image, uint16_t version);

// The name of entry `index` of .dynsym, or NULL. `address` is 0 unless it is a function of this
// file.
const char *image_dynamic_symbol(const struct image *image, uint64_t index, uint64_t *address);

// The defined symbols of the file itself, in no order. One in both tables is there twice.
const struct symbol *image_own_symbols(struct image *image, size_t *count);
// A sentence on why some of those could not be read, or NULL.
const char *image_symbols_warning(struct image *image);
// Whether its static functions have names, so that a download would add none.
bool image_has_local_names(struct image *image);
// Those of its separate debug file, if it has one.
const struct symbol *image_debug_symbols(struct image *image, size_t *count);

// A run of code with its own symbol or unwind entry.
struct function {
    uint64_t address, size;
    const struct symbol *const *symbols; // its names, the most public first; none if it is stripped
    uint32_t symbol_count;
    bool is_size_guessed; // nothing states it, so it reaches to whatever comes next
    bool is_folded;       // it has the names of just one of the functions there: see plan/folds.h
};

static inline bool function_holds(const struct function *function, uint64_t address)
{
    return address - function->address < function->size;
}

// All functions, by address, with the names that a debug file adds.
const struct function *image_functions(struct image *image, size_t *count);
// The function that holds `address`; the inner one, where one starts inside another.
const struct function *image_function_at(struct image *image, uint64_t address);

// The same two from the file alone, which never open a debug file.
const struct function *image_own_functions(struct image *image, size_t *count);
const struct function *image_own_function_at(struct image *image, uint64_t address);

struct Elf *image_elf(const struct image *image);
// The debug information, wherever it lives; NULL if there is none.
struct Dwarf *image_dwarf(struct image *image);
bool image_has_own_dwarf(const struct image *image);

// Nothing but image_download() asks debuginfod, and only once, for what is not on this machine.
// What the image has returned before stays valid, but lacks what the download adds.
bool image_could_download(const struct image *image);
void image_download(struct image *image);

// Keeps what a higher layer has worked out about the image, until image_free() releases it.
void *image_attachment(const struct image *image);
void image_attach(struct image *image, void *attachment, void (*release)(void *attachment));
