// Enters the descendants that the processes of `-p --children` have already.
//
// A parent is entered before its children are listed. So each child either is in that list, or was
// forked later and has its parent's probes.
#pragma once

#include "session/state.h"

// Appends the command's processes and their present descendants, if it has --children.
void children_list(const struct session_command *command, struct identities *family);

// For after the named processes have been entered. A descendant that can't be entered is reported,
// and an error is a mistake in the request. `family` grows by those that are found meanwhile.
MUST_USE struct error *children_enter(struct session *session, struct reporter *reporter,
                                      struct identities *family);
