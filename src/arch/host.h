// What the processor and the kernel of this machine offer.
#pragma once

#include "image/image.h"

#include <stdbool.h>
#include <stdint.h>

// Whether the processor's counter runs at one rate, in step on all cores, and can be read.
bool host_has_counter(void);
uint64_t host_read_counter(void);
// What to do about one that does not.
extern const char host_counter_advice[];

bool host_has_thread_pointer_register(void);

// The register that holds CALLS_OWN_MARK, as perf numbers it.
unsigned host_marked_register(void);
// Which vector registers there are, in the terms of the agent's cpu_call_outside().
uint8_t host_vectors(void);

uint32_t host_audit_arch(void);
// The system calls that have no number on every architecture: vfork, where it exists. Else -1.
long host_vfork_syscall(void);
long host_dup2_syscall(void);
// The end of the addresses that a process maps by default.
uint64_t host_address_limit(void);

// Reads the code of __errno_location() at `address`. errno is then at the thread pointer plus
// `offset` plus, if `slot_address` is not 0, the word that the loader stores there.
bool host_find_errno(struct image *image, uint64_t address, int64_t *offset,
                     uint64_t *slot_address);
// Where an executable's thread-local variable is, from the thread pointer. 0 if it has no such.
int64_t host_find_thread_variable(struct image *image, const char *name);
