// `[OBJECT:]PATTERN`, taken apart. A pattern also remembers what became of it, over all objects.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "image/image.h"
#include "match/diagnosis.h"
#include "match/full_names.h"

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
enum match_rank {
    MATCH_NONE,
    MATCH_GLOB,
    MATCH_LOOSE_SUFFIX, // these two are the next two, for the end of a qualified name
    MATCH_SUFFIX,
    MATCH_LOOSE,
    MATCH_EXACT,
};

static inline bool match_is_suffix(enum match_rank rank)
{
    return rank == MATCH_LOOSE_SUFFIX || rank == MATCH_SUFFIX;
}

struct rule;
struct selector;

// What excludes have taken from the matches of a pattern.
struct exclusion_loss {
    const struct pattern *exclude; // one that took something, or NULL
    bool has_survivor;
    size_t alias_count;       // functions that went for another name than the one they are known by
    const char *name, *alias; // of the first of those
    const char *last_name;
};

struct pattern {
    const char *text;           // as typed
    const char *origin;         // "FILE:LINE" in a whitelist, else NULL
    struct object_name *object; // NULL for every object
    bool is_main_only;          // as an address without an object is
    const char *name;           // NULL for an address
    const char *glob;           // `name` for fnmatch(), or NULL if it has no wildcard
    const char *version;        // of the symbol, or NULL for any
    uint64_t offset;            // from the symbol, or the address
    bool has_offset;
    bool is_from_nm;    // which calls some data weak code
    bool is_caller;     // it is the OBJECT of a --called-from, and matches no function
    bool is_anchored;   // it is never taken as a suffix
    bool takes_inlined; // it matches inlined functions too
    struct rule *rule;
    const struct selector *owner; // of an exclude that holds for one selector alone

    enum match_rank best;
    bool names_data;           // it matched a symbol that is no code
    const char *why_unmatched; // in the executable, where more is known than that it is not there
    struct diagnosis diagnosis;
    struct exclusion_loss loss;
    struct full_names full_names;
    unsigned told_count;     // of those
    const char *passed_over; // a symbol that ends in the name, which a library has in full
    bool was_previewed;      // see plan/matching.h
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
