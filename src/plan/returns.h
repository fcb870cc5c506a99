// Works out how the returns of an object's traced functions are seen.
//
// Each exit gets a probe, which ends the call that is open at its frame, whichever function made
// it. So a direct tail call is followed into its callee, which gets such probes too, and a silent
// one at its entry if it is not traced itself. The thunk stands in where that fails, if it is safe.
#pragma once

#include "arch/exits.h"
#include "arch/patch.h"
#include "base/map.h"

enum return_way { RETURNS_NONE, RETURNS_EXITS, RETURNS_THUNK };

struct watched_function {
    uint64_t address;
    size_t entry_site;
    size_t first_use, use_count; // of `returns.uses`
    bool is_silent;
    const char *obstacle; // why its exits do not serve, or NULL
    enum return_way way;
};

struct exit_site {
    struct function_exit exit;
    size_t site;
    bool hands_over; // it surely leads to a function whose return is seen
    bool may_divert; // the thunk may take over, if the evidence on the callee and the caller holds
};

struct sites {
    VEC_OF(struct site);
};

// A zeroed one is empty.
struct returns {
    vec(struct watched_function) functions;
    vec(struct exit_site) exits;
    vec(size_t) uses;    // for each function, the numbers of its exits
    struct map by_entry; // an address -> the number of its function, plus one
};

void returns_fini(struct returns *returns);
#define scoped_returns __attribute__((cleanup(returns_fini))) struct returns

// The steps, in order. First, each traced function; its entry is site number `entry_site`.
void returns_watch(struct returns *returns, uint64_t address, size_t entry_site);
// The same for a function that is not traced, but ends calls that are handed to it.
void returns_watch_silently(struct returns *returns, uint64_t address, struct sites *sites);
// Adds the sites of exits and of silent entries, without their preludes.
void returns_add_sites(struct returns *returns, struct image *image, struct sites *sites);
// Once those are planned, sets each function's way, and what each jump does.
void returns_settle(struct returns *returns, struct image *image, const struct patch_set *patches);

// NULL if the function is not watched.
const struct watched_function *returns_find(const struct returns *returns, uint64_t address);
