// Command lines. Parsing and --help read the same rows.
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>
#include <stdio.h>

struct option_row {
    const char *name;       // without the dashes
    char letter;            // or 0
    const char *value_name; // NULL for a flag; in brackets if the value is optional: "[SESSION]"
    const char *help;
    // Either `apply` takes the value, or it is stored at `offset` of the settings: a bool for a
    // flag, else the text.
    struct error *(*apply)(void *settings, const char *value);
    size_t offset;
};

// Options that belong together and fill one struct. The last row has no name.
struct option_group {
    const char *title;
    const struct option_row *rows;
};

// A group, and where its struct lies within a command's settings. The last has no group.
struct option_use {
    const struct option_group *group;
    size_t offset;
};

struct operands {
    struct strings words;
    size_t before_dashes; // how many of them came before "--"
    bool wants_help;
    char *const *arguments; // all of them, options too; the command's name is before the first
    size_t current;         // the number of the argument that was looked at last
};

// Applies the options among `arguments` in order, and collects the rest. If `stops_at_operand`, all
// from the first operand on is left alone, as the words of a command must be.
MUST_USE struct error *options_parse(const struct option_use *uses, char *const *arguments,
                                     bool stops_at_operand, void *settings,
                                     struct operands *operands);

// `unlisted` has names and a NULL, or is NULL.
void options_print_help(const struct option_use *uses, const char *const *unlisted, FILE *out);

// "5s", "1.5ms", "2m". A unit is required, except for 0.
MUST_USE struct error *options_duration(const char *text, uint64_t *duration_ns);
// "4096", "64k", "1M".
MUST_USE struct error *options_size(const char *text, uint64_t *bytes);
MUST_USE struct error *options_number(const char *text, uint64_t least, uint64_t most,
                                      uint64_t *number);
