// Finds the processes that others have started, from the parents that /proc names. A process whose
// parent has ended has another parent, and so is found only if it was known before.
#pragma once

#include "process/identity.h"

// Appends the living descendants of `family` that it does not hold yet, each after its parent.
// graft's own processes are left out.
void descendants_add(struct identities *family);
