#include "base/error.h"

#include "base/strbuf.h"

#include <stdlib.h>
#include <string.h>

#define FORMATTED(format)                                                                          \
    ({                                                                                             \
        struct strbuf text_ = {0};                                                                 \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        strbuf_vformat(&text_, format, arguments_);                                                \
        va_end(arguments_);                                                                        \
        strbuf_take(&text_);                                                                       \
    })

static struct error *error_from(struct error fields)
{
    struct error *error = xcalloc(1, sizeof *error);
    *error = fields;
    return error;
}

struct error *(error_new)(const char *format, ...)
{
    return error_from((struct error){.message = FORMATTED(format)});
}

struct error *(error_usage)(const char *format, ...)
{
    return error_from((struct error){.message = FORMATTED(format), .is_usage = true});
}

struct error *(error_os)(int os_code, const char *format, ...)
{
    scoped_free char *attempt = FORMATTED(format);
    char *message = xformat("%s: %s", attempt, strerror(os_code));
    return error_from((struct error){.message = message, .os_code = os_code});
}

struct error *(error_hint)(struct error *error, const char *format, ...)
{
    char *hint = FORMATTED(format);
    free(error->hint);
    error->hint = hint;
    return error;
}

struct error *(error_context)(struct error *error, const char *format, ...)
{
    scoped_free char *context = FORMATTED(format);
    scoped_free char *cause = error->message;
    error->message = xformat("%s: %s", context, cause);
    return error;
}

struct error *error_copy(const struct error *error)
{
    struct error *copy = error_from(*error);
    copy->message = xstrdup(error->message);
    copy->hint = error->hint ? xstrdup(error->hint) : NULL;
    return copy;
}

void error_free(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->hint);
    free(error);
}
