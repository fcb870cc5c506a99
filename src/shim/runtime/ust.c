#include "shim/runtime/ust.h"

#include "ust_provider/tracepoints.h"

#include <link.h>
#include <lttng/ust-fork.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const struct tracepoint_shape **shapes;
static __thread sigset_t mask_before_fork;

static const char *const libraries[] = {"/liblttng-ust.so", "/liblttng-ust-common.so",
                                        "/liblttng-ust-tracepoint.so"};
enum { LIBRARY_COUNT = sizeof libraries / sizeof *libraries };
static struct {
    uintptr_t start, size;
} own_code[LIBRARY_COUNT];

static int note_library(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (size_t i = 0; i < LIBRARY_COUNT; i++) {
        for (size_t j = 0; j < object->dlpi_phnum && strstr(object->dlpi_name, libraries[i]); j++) {
            if (object->dlpi_phdr[j].p_type == PT_LOAD && object->dlpi_phdr[j].p_flags & PF_X) {
                own_code[i].start = object->dlpi_addr + object->dlpi_phdr[j].p_vaddr;
                own_code[i].size = object->dlpi_phdr[j].p_memsz;
            }
        }
    }
    return 0;
}

bool ust_is_own_code(const void *address)
{
    for (size_t i = 0; i < LIBRARY_COUNT; i++)
        if ((uintptr_t)address - own_code[i].start < own_code[i].size)
            return true;
    return false;
}

void ust_before_fork(void *unused)
{
    (void)unused;
    lttng_ust_before_fork(&mask_before_fork);
}

void ust_after_fork(void *is_child)
{
    (*(bool *)is_child ? lttng_ust_after_fork_child
                       : lttng_ust_after_fork_parent)(&mask_before_fork);
}

void ust_register(void (*before_fork)(void), void (*in_parent)(void), void (*in_child)(void))
{
    const struct tracepoint_shape **made = calloc(graft_shim_tracepoints->row_count, sizeof *made);
    if (!made || !tracepoints_register(graft_shim_tracepoints, made)) {
        free(made);
        return;
    }
    dl_iterate_phdr(note_library, NULL);
    pthread_atfork(before_fork, in_parent, in_child);
    __atomic_store_n(&shapes, made, __ATOMIC_RELEASE);
}

bool ust_is_enabled(uint32_t id)
{
    const struct tracepoint_shape **known = __atomic_load_n(&shapes, __ATOMIC_ACQUIRE);
    return known && tracepoints_is_enabled(known[id]);
}

void ust_emit(void *opaque)
{
    const struct ust_event *event = opaque;
    tracepoints_emit(shapes[event->id], event->payload, event->size, event->caller);
}
