// A request, parsed: each selector becomes a rule, with the common settings folded into its own.
#pragma once

#include "args/layout.h"
#include "expr/context.h"
#include "match/matcher.h"
#include "match/sdt_pattern.h"
#include "plan/request.h"

enum { MAX_CLAUSES = 128 }; // fields, contexts and filters of one probe

enum clause_kind { CLAUSE_FIELD, CLAUSE_CONTEXT, CLAUSE_FILTER, CLAUSE_KEY };

// One --field, --context, --filter or --key. Rules share those that were given for all.
struct clause {
    enum clause_kind kind;
    struct expression expression;
    struct context context;
    struct diagnosis diagnosis;
    const struct node *untyped_test; // see expr/signs.h
    const char *untyped_probe;       // the first that has it
};

struct clauses {
    VEC_OF(struct clause *);
};

struct rule {
    const struct selector *selector; // NULL for the default, the whole executable
    const char *option;              // that gave its pattern, such as "--probe"; or NULL
    size_t number;                   // in the order given
    enum args_choice args;
    uint32_t max_string, max_depth;
    uint64_t slower_than_ns;
    bool keeps_entries, takes_inlined;
    bool is_trigger; // see plan/triggers.h
    bool is_libcalls;
    struct image *first_caller; // of --libcalls: its imports choose among a function's names
    bool is_span_end;
    bool has_rival_span;     // an earlier span has the same start, and so the plain name
    struct patterns callers; // of --called-from; each has only an object
    struct scope_rule scope; // only a rule for a pattern of --under or --prune opens any
    struct clauses clauses;
    struct declarations *declarations; // set by the plan, which owns them
    const char *contested;             // a function that it asks for, and an earlier event has

    // A line, a source file, an SDT probe or a library's exports are found without a matcher. The
    // pattern has only the text and object.
    struct pattern *place;
    const char *file;
    unsigned line;
    bool is_source_of_program; // `source` has matched a file of an executable
    struct object_name *file_as_object;
    const char *source;     // the glob of --source
    struct sdt_pattern sdt; // zeroed in a rule of another kind

    // A selector with --until has a second rule for the end. The two share this very string.
    const char *span_identity;
    const struct rule *triggering_span; // of a --snapshot-on that names an earlier span: its start
    struct clause *key;                 // one of `clauses`, or NULL
};

struct rule_list {
    VEC_OF(struct rule *);
};

struct rules {
    struct rule_list all;
    struct rule common; // has the clauses that were given for all
    struct clauses clauses;
    struct patterns patterns; // all but the excludes
    struct matcher functions, instructions, excludes;
    struct pattern_store store;
    bool interposes; // these two are as in the request
    const struct tally_request *tally;
    const struct image *program; // the executable that was met last, or NULL
    bool has_new_suffixes;       // see plan/matching.h
    bool has_scopes;
};

// `rules` is zeroed, and needs rules_fini() even after an error.
MUST_USE struct error *rules_read(struct rules *rules, struct arena *arena,
                                  const struct request *request);
void rules_fini(struct rules *rules);

// Gives `rule` a pattern, as -f takes it.
MUST_USE struct error *rules_add_function(struct rules *rules, struct rule *rule, const char *text);

bool rules_have_spans(const struct rules *rules);

// Whether the selector, which may be NULL, is of that event. NULL stands for every event.
bool rule_is_for_event(const struct selector *selector, const char *event);

// "--under" or "--prune" for a rule that is made from one of their patterns; else NULL.
const char *rule_scope_option(const struct rule *rule);

// Whether the name ends as that of a source file does.
bool rule_names_source(const char *file);

// Adds a rule unless it is there.
void rule_list_add(struct rule_list *list, struct rule *rule);
