// MiniDebugInfo: Fedora and RHEL keep the symbols that stripping would remove in .gnu_debugdata, as
// an ELF file that is compressed with xz. Its symbol table has only what .dynsym lacks.
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

// Both of the unpacked file, and of the memory that unpacking takes.
enum { MINI_DEBUG_INFO_MAX_BYTES = 256 << 20 };

// Appends the unpacked file to `contents`. An error's message continues "the section ...".
MUST_USE struct error *mini_debug_info_unpack(const void *bytes, size_t size,
                                              struct strbuf *contents);
