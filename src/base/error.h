// Errors are values: NULL is success. The code that knows the cause makes the error and offers the
// remedy, callers add what they were doing, and only cli/ prints. Whoever gets an error owns it.
#pragma once

#include "base/memory.h"

#include <stdbool.h>

struct error {
    char *message;       // "outermost context: ...: cause"
    char *hint;          // the remedy, or NULL
    int os_code;         // the errno behind it, or 0
    bool is_usage;       // the command line was wrong, not the world
    bool is_hosts_fault; // a setting of the kernel or of a sandbox stands in graft's way
};

MUST_USE NEVER_NULL PRINTF_LIKE(1) struct error *error_new(const char *format, ...);
MUST_USE NEVER_NULL PRINTF_LIKE(1) struct error *error_usage(const char *format, ...);
// Appends the text of `os_code` to the message.
MUST_USE NEVER_NULL PRINTF_LIKE(2) struct error *error_os(int os_code, const char *format, ...);

// These two change `error` and return it.
MUST_USE NEVER_NULL PRINTF_LIKE(2) struct error *error_hint(struct error *error, const char *format,
                                                            ...);
MUST_USE NEVER_NULL PRINTF_LIKE(2) struct error *error_context(struct error *error,
                                                               const char *format, ...);

#ifdef __clang_analyzer__
// The analyzer ignores NEVER_NULL, and would take a failure for a success.
static inline struct error *error_not_null(struct error *error)
{
    if (!error)
        __builtin_unreachable();
    return error;
}
#define error_new(...) error_not_null(error_new(__VA_ARGS__))
#define error_usage(...) error_not_null(error_usage(__VA_ARGS__))
#define error_os(...) error_not_null(error_os(__VA_ARGS__))
#define error_hint(...) error_not_null(error_hint(__VA_ARGS__))
#define error_context(...) error_not_null(error_context(__VA_ARGS__))
#endif

MUST_USE NEVER_NULL struct error *error_copy(const struct error *error);

// Accepts NULL.
void error_free(struct error *error);
DEFINE_SCOPED(error)

// Frees `error`, and says whether there was one.
static inline bool error_discard(struct error *error)
{
    bool has_failed = error;
    error_free(error);
    return has_failed;
}

// Returns the error of a failed call, with a printf-style context if one is given.
#define TRY(call, ...)                                                                             \
    do {                                                                                           \
        struct error *tried_ = (call);                                                             \
        if (tried_) {                                                                              \
            __VA_OPT__(tried_ = error_context(tried_, __VA_ARGS__);)                               \
            return tried_;                                                                         \
        }                                                                                          \
    } while (0)
