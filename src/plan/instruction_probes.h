// Plans the probes of --probe: at an address, a symbol or a line of source.
#pragma once

#include "plan/job.h"

void instruction_probes_add(struct job *job);
