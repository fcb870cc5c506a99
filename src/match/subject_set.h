// Applies the patterns of a recording to what a trace says that it traced, with no file at hand.
//
// As when recording, a pattern keeps only its closest matches: `f(int)` takes `f(int) const` only
// if there is no `f(int)`. So add all the subjects that are known before asking about any.
#pragma once

#include "match/matcher.h"

struct subject_set;

// Borrows `patterns`. One that does not parse is still compared with names as a plain glob.
NEVER_NULL struct subject_set *subject_set_new(const struct strings *patterns);
void subject_set_free(struct subject_set *set);

// Borrows the subject, whose `kind` is EVENT_ENTRY for a function. `label` is a further name that
// views show for it. Subjects are numbered from 0 as they are added.
void subject_set_add(struct subject_set *set, const struct subject *subject, enum event_kind kind,
                     const char *label);

// Whether any pattern chooses that subject.
bool subject_set_has(const struct subject_set *set, size_t number);
// Adds the patterns that choose none.
void subject_set_list_unmatched(const struct subject_set *set, struct strings *patterns);
// Adds a sentence, which lives in `arena`, for each that was not taken quite as it is written.
void subject_set_list_notes(const struct subject_set *set, struct arena *arena,
                            struct strings *sentences);
