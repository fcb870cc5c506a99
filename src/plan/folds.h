// Code that several functions of the source share, because the compiler or the linker has found
// them identical and *folded* them into one. The other names of a single function are aliases, and
// make no fold.
//
// A linker, and gcc where no address is compared, give all the functions' symbols one address.
// Otherwise gcc turns one into a jump to the other, and *redirects* its callers in that unit; where
// they all come to call a clone, it keeps no symbol at all. Only DWARF tells of those two.
#pragma once

#include "base/map.h"
#include "types/debug_info.h"

struct fold_member {
    struct fold *fold;
    struct function function; // the shared code, with this function's symbols alone, if it has any
    const char *name;         // as shown
    uint64_t jump;            // where its symbol is, if that is only a jump to the code; else 0
    uint32_t number;          // from 0
};

struct fold {
    const struct function *code; // with the symbols of all that start there
    struct fold_member *members; // two or more
    uint32_t member_count;
    bool
        is_redirected; // calls in its own unit name the function that was kept, whichever they mean
    bool is_merged;    // the same for any call in its object, as in Rust, or where two share a name
};

// The folds of one image, each found when it is first asked for. They live in `arena`.
struct folds {
    struct image *image;
    struct debug_info *info;
    struct arena *arena;
    struct map by_address; // of the code, or of a member's jump
    struct map searched;   // the addresses for which DWARF has been searched
    struct map units;      // those whose jumps are listed in `jumps`, by their targets
    struct map jumps;
    struct map members;   // by fold and name
    struct map namesakes; // the addresses that have two local symbols of one name
    bool has_namesakes;   // those have been listed
};

void folds_fini(struct folds *folds);

// Searches DWARF for the folds of `function` that its symbols do not show. Call it before
// folds_find() of the same code.
void folds_search(struct folds *folds, const struct function *function);
// Where DWARF is not read anyway: whether it is small, and whether a function may be worth a
// search.
bool folds_are_cheap(const struct folds *folds);
bool folds_is_suspect(const struct folds *folds, const struct function *function);

// NULL unless `function` is shared code, or a member's jump to that.
struct fold *folds_find(struct folds *folds, const struct function *function);

// The member that has this symbol, or this name in DWARF; NULL if none has, or several have.
struct fold_member *folds_find_member(const struct folds *folds, const struct fold *fold,
                                      const char *name);

// The name of the function whose clone has the calls of `name`, which has no symbol; else NULL.
const char *folds_find_keeper(struct folds *folds, const char *name);

// Whether the image has code in Rust. LLVM merges functions there, and most leave no trace.
bool folds_has_rust(struct image *image);
// Whether `function` is one that LLVM may have merged so.
bool folds_may_be_unseen(struct debug_info *info, const struct function *function);

// Whether two symbols at one address may be different functions, as far as they alone tell.
bool folds_may_be_distinct(const struct symbol *a, const struct symbol *b);

// "user_id (folded with file_fd)", for code whose own name is `name`; else just that.
const char *folds_name_code(struct folds *folds, struct arena *arena,
                            const struct function *function, const char *name);
