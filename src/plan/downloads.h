// Decides which objects are worth a download from debuginfod, which the traced program waits for.
#pragma once

#include "plan/job.h"

// Gets the debug files of the job's image if something in it is traced and needs them, or if they
// may have a name or a line that is found nowhere else.
void downloads_consider(struct plan *plan, struct job *job);
