// Plans the probes of --sdt.
#pragma once

#include "image/sdt.h"
#include "plan/job.h"

void sdt_probes_add(struct job *job);
// Adds the rules that match the note.
void sdt_probes_choose(struct job *job, const struct sdt_note *note, struct rule_list *chosen);
