// Where LTTng keeps a user's sockets and settings.
#pragma once

#include <stdlib.h>

static inline const char *lttng_home(void)
{
    const char *home = getenv("LTTNG_HOME");
    home = home ? home : getenv("HOME");
    return home ? home : "";
}
