// An ELF file that libelf reads from a snapshot: a program, a library or a debug file.
#pragma once

#include "base/snapshot.h"

// Section headers are copied, with gelf_getshdr(): in the file they need not be aligned.
#include <gelf.h>

// A zeroed one is closed.
struct elf_file {
    struct snapshot *snapshot;
    Elf *elf;
    uint64_t root; // in which it was found; see base/saved_root.h
    char *path;    // there
};

// `fd` stays the caller's. `elf` is NULL afterwards if the file is no 64-bit ELF file.
MUST_USE struct error *elf_file_open(struct elf_file *file, int fd, const char *name,
                                     const struct file_location *location);
void elf_file_close(struct elf_file *file);
bool elf_file_is_stale(const struct elf_file *file);

const char *elf_file_section_name(const struct elf_file *file, const Elf64_Shdr *header);
Elf_Scn *elf_file_find_section(const struct elf_file *file, const char *name);
// Copies the section into the snapshot now. Returns false if it is too late for that.
bool elf_file_load_section(const struct elf_file *file, Elf_Scn *section);

// The folder that really holds the file, whatever links led to it. The caller frees it.
char *elf_file_folder(const struct elf_file *file);
