// A sink that keeps nothing, for a session whose events go to LTTng.
#pragma once

#include "event/stream.h"

NEVER_NULL struct sink *discard_sink(void);
