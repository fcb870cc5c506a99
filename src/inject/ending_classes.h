// The events that end calls without a return. All functions share them; a frame says which call.
#pragma once

#include "base/arena.h"
#include "event/event.h"

// How their names start.
#define ENDING_CLASS_PREFIX "call_left_by_"

struct ending_classes {
    const struct event_class *jump, *exception, *longjmp;
    const struct event_class *go_jump, *panic, *goexit; // these tell the goroutine
    const struct event_class *span, *keyed_span;        // for one that is abandoned
};

void ending_classes_init(struct ending_classes *classes, struct arena *arena,
                         enum probe_action action);
