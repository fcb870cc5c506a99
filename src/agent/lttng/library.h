// The provider as a library of its own, which the agent loads (abi/provider.h).
#pragma once

#include "abi/provider.h"

#define EXPORTED __attribute__((visibility("default")))

extern EXPORTED struct provider graft_provider;

// These two run before LTTng-UST's constructors.
void descriptors_init(void);
void lodging_init(void);

// Called in each of LTTng-UST's threads, at least once, and perhaps in others.
void lodging_note_thread(void);
