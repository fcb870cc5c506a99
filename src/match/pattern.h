// `[OBJECT:]PATTERN`, taken apart. A pattern also remembers what became of it, over all objects.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "image/image.h"
#include "match/diagnosis.h"

enum { MAX_PATTERN_BYTES = 1 << 16 };

// An OBJECT: a path, a file name or a soname.
struct object_name {
    const char *text;
    const char *real_path;      // of the file or command of that name, or NULL
    const struct image *tested; // the last image that it was compared with
    bool is_match;              // that image
    bool is_seen;               // any image
};

// Patterns live in `arena`, and share their objects.
struct pattern_store {
    struct arena *arena;
    struct map objects;
    size_t data_count; // of the lines of nm that named a variable
    const char *first_data;
};

// How closely a name was matched. A pattern keeps only its closest matches.
enum match_rank { MATCH_NONE, MATCH_GLOB, MATCH_LOOSE, MATCH_EXACT };

struct rule;
struct selector;

struct pattern {
    const char *text;           // as typed
    const char *origin;         // "FILE:LINE" in a whitelist, else NULL
    struct object_name *object; // NULL for every object
    bool is_main_only;          // as an address without an object is
    const char *name;           // NULL for an address
    const char *glob;           // `name` for fnmatch(), or NULL if it has no wildcard
    uint64_t offset;            // from the symbol, or the address
    bool has_offset;
    bool is_from_nm; // which calls some data weak code
    bool is_caller;  // it is the OBJECT of a --called-from, and matches no function
    struct rule *rule;
    const struct selector *owner; // of an exclude that holds for one selector alone

    enum match_rank best;
    bool names_data;           // it matched a symbol that is no code
    const char *why_unmatched; // in the executable, where more is known than that it is not there
    struct diagnosis diagnosis;
};

MUST_USE struct error *pattern_parse(struct pattern_store *store, const char *text,
                                     struct pattern **pattern);
// A name that a tool printed: nothing in it is an object, an offset or a wildcard.
NEVER_NULL struct pattern *pattern_literal(struct pattern_store *store, const char *name);
NEVER_NULL struct object_name *pattern_object(struct pattern_store *store, const char *text,
                                              size_t length);

// The first colon that separates: not one of `::`, and not in brackets. NULL if there is none.
const char *pattern_find_separator(const char *text);
// Octal, decimal or hex; exactly 16 digits are hex.
bool pattern_parse_number(const char *text, uint64_t *number);

bool pattern_covers(const struct pattern *pattern, const struct image *image, bool is_main);
bool pattern_object_matches(struct object_name *object, const struct image *image);
// The same where only `name` is known of the object: its soname, or else its file name.
bool pattern_object_matches_name(const struct object_name *object, const char *name);
