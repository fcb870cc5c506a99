// A library that graft loads only when it needs it, so that no other command pays for it, or fails
// without it. Its functions are called by their own names and types.
#pragma once

#include <dlfcn.h>

// OPTIONAL(handle, cos)(0.5). The function is looked up once at each place.
#define OPTIONAL(handle, function)                                                                 \
    ({                                                                                             \
        static __typeof__(function) *found_;                                                       \
        found_ ? found_ : (found_ = (__typeof__(function) *)dlsym(handle, #function));             \
    })
