// What the user asked to trace, as it was typed. A zeroed request is valid: it asks for every
// function of the main executable, without arguments. A request copies the text that it is given.
#pragma once

#include "base/arena.h"
#include "base/strbuf.h"
#include "base/vec.h"
#include "event/grouping.h"
#include "types/declarations.h"

#include <stdbool.h>
#include <stdint.h>

enum selector_kind {
    SELECTOR_FUNCTION,    // [OBJECT:]PATTERN
    SELECTOR_LIBCALLS,    // its text is only a name for it
    SELECTOR_SOURCE,      // [OBJECT:]GLOB, for source files
    SELECTOR_WHITELIST,   // the path of a list of patterns, or "-"
    SELECTOR_INSTRUCTION, // [OBJECT:]ADDRESS, SYMBOL, SYMBOL+OFFSET or FILE:LINE
    SELECTOR_SDT,         // [OBJECT:]PROVIDER:NAME
};

enum args_choice { ARGS_UNSET, ARGS_NONE, ARGS_VALUES, ARGS_FULL, ARGS_INOUT };

// What a probe records, and when. A zero leaves the choice to the request's common settings; the
// lists add to theirs.
struct probe_settings {
    enum args_choice args;
    uint32_t max_string, max_depth;
    uint64_t slower_than_ns;
    bool takes_inlined;
    struct strings fields;        // "NAME=EXPR"
    struct strings return_fields; // the same
    struct strings contexts;      // "vtid", "reg:NAME"
    struct strings filters;       // all must hold
    struct strings callers;       // OBJECTs, of which one must have made the call
    struct strings origins;       // from a script: each word, followed by its "FILE:LINE:COLUMN"
};

// The patterns of --under or of --prune.
struct scope_patterns {
    struct strings texts;
    uint32_t scope; // its bit (abi/scope.h); a session chooses that of an event's own
};

enum scope_option { SCOPE_UNDER, SCOPE_PRUNE, SCOPE_OPTIONS };

struct selector {
    enum selector_kind kind;
    const char *text;
    const char *event_name; // NULL names the events after what they trace
    const char *until;      // where the span ends that it starts, or NULL
    struct strings keys;    // of that span: one for both ends, or one for each
    struct probe_settings settings;
    bool is_trigger;         // --snapshot-on: its filters and `slower_than_ns` are the condition
    struct strings excludes; // from this selector alone
    struct declaration_sources declarations;     // for its probes alone, beside the request's
    struct scope_patterns scopes[SCOPE_OPTIONS]; // for its probes alone, too
    const struct selector *serves; // if a plan has made it from a pattern of that one's `scopes`
    struct strbuf *whitelist;      // filled by the first plan, since a pipe can be read only once
};

// For `graft stat` and `graft top`, whose probes count in the process and write no events.
struct tally_request {
    const struct grouping *grouping;
    bool only_counts;       // no call is timed
    bool has_kernel_events; // which may have a key that no probe has
};

struct request {
    vec(struct selector) selectors;
    struct probe_settings common;
    struct strings excludes;
    struct scope_patterns scopes[SCOPE_OPTIONS];
    struct declaration_sources declarations;
    // Without selectors, trace nothing: a live session starts so, or kernel events are all it
    // wants.
    bool has_no_default;
    bool keeps_default; // trace the whole executable, whatever selectors are added later
    bool keeps_entries; // the events go where an entry cannot be taken back
    bool interposes;    // a shim gets the calls of a symbol, whichever code runs them
    const struct tally_request *tally; // borrowed; or NULL
    struct arena texts;
};

void request_fini(struct request *request);

// The result is valid until the next change to the request's selectors.
struct selector *request_add(struct request *request, enum selector_kind kind, const char *text);
// Adds a copy of a selector, which may belong to another request.
struct selector *request_add_copy(struct request *request, const struct selector *selector);
void request_name(struct request *request, struct selector *selector, const char *event_name);

size_t request_count_triggers(const struct request *request);
// Whether it has a selector that takes the place of the default.
bool request_chooses(const struct request *request);

// The event's name or, without one, its text.
const char *request_label(const struct selector *selector);
// Where a script has the text of a setting or of its selector; NULL if none has.
const char *request_origin(const struct probe_settings *settings, const char *text);

// Makes `copy`, which is zeroed, independent of `request`: a change can be tried on it first.
void request_copy(struct request *copy, const struct request *request);

// `own`, with each choice that it leaves open taken from `common`. The lists are those of `own`.
struct probe_settings request_fold_settings(struct probe_settings own,
                                            const struct probe_settings *common);
// Gives each selector the request's common settings, excludes, scopes and declarations, so that it
// means the same when it is copied to another request.
void request_spread_common(struct request *request);

// The settings that an option changes: the last selector's, or the common ones before the first.
struct probe_settings *request_current_settings(struct request *request);
// Adds a copy of `text` to one of the request's own lists.
void request_push(struct request *request, struct strings *list, const char *text);
// The same for each text of `more` that the list lacks.
void request_push_missing(struct request *request, struct strings *list,
                          const struct strings *more);

// Refuses a span, for a request whose events go to LTTng.
MUST_USE struct error *request_refuse_lttng_span(const struct selector *selector);
// Whether it has --under or --prune for all its probes.
bool request_has_scopes(const struct request *request);

// How often the settings have --failed.
size_t request_count_failed(const struct probe_settings *settings);

// For a filter that only the return can decide, where the request `keeps_entries`.
MUST_USE NEVER_NULL struct error *request_refuse_late_filter(void);
