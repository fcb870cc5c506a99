// Numbers the keys of all threads that share a pool (abi/tally.h). No thread waits for another, and
// one that is killed half-way wastes a number at most.
#pragma once

#include "abi/tally.h"
#include "agent/runtime.h"

// The number of the key's row, or 0 if a new key has no room. It sets the hash of `head`.
uint32_t tally_keys_find(const struct agent *agent, struct tally_key *head, const uint8_t *payload);
