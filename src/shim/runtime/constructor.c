// What a shim does once the C library has started, and when the process ends.
#include "shim/runtime/interposers.h"
#include "shim/runtime/loader.h"
#include "shim/runtime/output.h"
#include "shim/runtime/startup.h"
#include "shim/runtime/weak.h"

static void at_exit(void *unused)
{
    (void)unused;
    output_finish();
}

// An exit handler that is registered this early runs after every destructor.
static __attribute__((constructor)) void construct(void)
{
    startup_run();
    loader_narrow_constants(&process.agent);
    store_release(&process.agent.direct.is_allowed,
                  watch_hears_withdrawals()); // pairs with fetch.c
    weak_restore();
    int (*register_exit)(void (*)(void *), void *, void *) =
        (int (*)(void (*)(void *), void *, void *))loader_find_in_libc("__cxa_atexit");
    process_is_calling_out = true;
    if (register_exit)
        register_exit(at_exit, NULL, NULL);
    output_construct();
    process_is_calling_out = false;
}

// AddressSanitizer ends a program in which any library is preloaded before its own.
FROM_PROGRAM const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
