#include "shim/shim.h"

#include "plan/request.h"

#include <errno.h>
#include <unistd.h>

void shim_note(struct shim *shim, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vec_push(&shim->notes, arena_vformat(&shim->arena, format, arguments));
    va_end(arguments);
}

// The formatters' source includes the declarations of their types, and mostly of the library's
// functions too, which settles what a stripped library leaves to guesswork. Whether it compiles is
// reported later, with the right words.
struct error *shim_make_plan(const struct shim *shim, struct request *request, struct plan **plan)
{
    request->interposes = true;
    struct strings *headers = &request->declarations.headers;
    if (shim->options.formatters_path) {
        if (access(shim->options.formatters_path, R_OK) < 0)
            return error_os(errno, "cannot read %s", shim->options.formatters_path);
        vec_push(headers, shim->options.formatters_path);
        bool has_failed = error_discard(plan_new(request, plan));
        headers->count--;
        if (!has_failed)
            return NULL;
    }
    return plan_new(request, plan);
}
