// The sources that every shim is made from, as they were when graft was built.
#pragma once

// In the order in which src/shim/meson.build lists them.
enum runtime_part { RUNTIME_COMMON, RUNTIME_CTF, RUNTIME_LTTNG, RUNTIME_LTTNG_HOSTED };

struct runtime_file {
    enum runtime_part part;
    const char *path; // from the root of the sources; NULL in the last row
    const char *text;
};

extern const struct runtime_file runtime_files[];

// The same compiled, each one relocatable object. That for LTTng is empty if graft was built
// without LTTng-UST.
extern const unsigned char runtime_for_ctf[], runtime_for_lttng[];
extern const unsigned long runtime_for_ctf_size, runtime_for_lttng_size;
