// The provider as a library of its own, which the agent loads (abi/provider.h).
#pragma once

#include "abi/provider.h"

#define EXPORTED __attribute__((visibility("default")))

#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

extern EXPORTED struct provider graft_provider;
extern THREAD_LOCAL uint64_t guard;
extern THREAD_LOCAL int32_t is_greeted;

// These two run before LTTng-UST's constructors.
void descriptors_init(void);
void host_compat_init(void);

// Once, after LTTng-UST's constructors.
void thread_exit_start(void);
// In each thread, once LTTng-UST has registered it.
void thread_exit_take_over(void);

// Called in each of LTTng-UST's threads, at least once, and perhaps in others.
void host_compat_note_thread(void);
