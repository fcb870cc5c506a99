// A pid names a process only while it lives. With its start time it does so for good, and with its
// executable it names one program of that process.
#pragma once

#include "base/map.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct identity {
    pid_t pid;
    uint64_t start_time; // 0 if there was no such process
    uint64_t program;    // 0 stands for any
};

struct identities {
    VEC_OF(struct identity);
};

struct identity identity_of_process(pid_t pid);
struct identity identity_of_program(pid_t pid);
bool identity_holds(struct identity identity);
// Whether `now` is what `earlier` names.
bool identity_covers(struct identity earlier, struct identity now);

// Whether the process runs the same file as graft.
bool identity_is_graft(struct identity identity);

// At most one clock tick, 10 ms, more than the truth.
uint64_t identity_age_ns(struct identity identity);
// The start time of a process that starts now.
uint64_t identity_start_time_now(void);

// A map from a pid to its identity, which the map owns.
void identities_put(struct map *identities, struct identity identity);
bool identities_cover(const struct map *identities, struct identity identity);
void identities_forget_dead(struct map *identities);
void identities_fini(struct map *identities);
