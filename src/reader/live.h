// The sink that passes a running session's calls to an observer.
#pragma once

#include "reader/observer.h"

// Takes `observer`.
NEVER_NULL struct sink *live_sink_new(struct observer *observer);
