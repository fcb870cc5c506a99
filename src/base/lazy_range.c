#include "base/lazy_range.h"

#include "base/lock.h"
#include "base/vec.h"

#include <errno.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static vec(const struct lazy_range *) ranges;
static struct sigaction previous_action;
static bool was_blocked;

static const struct lazy_range *find_range(uintptr_t address)
{
    HOLD_LOCK(&lock);
    for (size_t i = ranges.count; i--;)
        if (address - (uintptr_t)ranges.items[i]->bytes < ranges.items[i]->size)
            return ranges.items[i];
    return NULL;
}

// It may allocate and lock: the fault comes from a plain read of a range, and neither the allocator
// nor a holder of the lock makes one. Any other fault happens again, for the previous handler or
// the kernel.
static void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)context;
    int cause = errno;
    uintptr_t address = (uintptr_t)info->si_addr;
    const struct lazy_range *range = info->si_code == SEGV_ACCERR ? find_range(address) : NULL;
    if (!range || !range->fill(range->owner, address - (uintptr_t)range->bytes)) {
        sigaction(signal, &previous_action, NULL);
        if (info->si_code <= 0) // sent by a process
            raise(signal);
    }
    errno = cause;
}

// graft may have been started with the signal blocked, and a test runner resets its handler.
void lazy_range_catch_faults(void)
{
    HOLD_LOCK(&lock);
    struct sigaction replaced;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO},
              &replaced);
    if (replaced.sa_sigaction != on_fault)
        previous_action = replaced;
    sigset_t faults, before;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    pthread_sigmask(SIG_UNBLOCK, &faults, &before);
    if (sigismember(&before, SIGSEGV))
        was_blocked = true;
}

void lazy_range_add_inherited_signal(sigset_t *blocked, sigset_t *ignored)
{
    HOLD_LOCK(&lock);
    if (was_blocked)
        sigaddset(blocked, SIGSEGV);
    if (previous_action.sa_handler == SIG_IGN)
        sigaddset(ignored, SIGSEGV);
}

void lazy_range_add(const struct lazy_range *range)
{
    lazy_range_catch_faults();
    HOLD_LOCK(&lock);
    vec_push(&ranges, range);
}

void lazy_range_remove(const struct lazy_range *range)
{
    HOLD_LOCK(&lock);
    for (size_t i = ranges.count; i--;) {
        if (ranges.items[i] == range) {
            vec_swap_remove(&ranges, i);
            return;
        }
    }
}
