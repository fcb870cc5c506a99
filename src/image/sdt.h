// The static probes of <sys/sdt.h>. Each is a nop in the code, and a note that describes it.
#pragma once

#include "base/vec.h"
#include "image/image.h"

// Its text belongs to the image.
struct sdt_note {
    const char *provider, *name;
    const char *operands; // as the assembler wrote them: "-4@%edi 8@-16(%rbp)"
    uint64_t address;
    uint64_t semaphore; // the address of a 16-bit count of the probe's users, or 0
};

struct sdt_notes {
    VEC_OF(struct sdt_note);
};

// Adds the notes in the order of the file. Those of code that the linker dropped are left out.
void sdt_find_notes(const struct image *image, struct sdt_notes *notes);
