// What has reached a sink, and what has not.
#pragma once

#include <stdint.h>

struct event_totals {
    uint64_t calls, events, lost;
    uint64_t unwritten;       // those of the lost that the sink never learnt of
    uint64_t kept_unfiltered; // entries that were kept before their return could be judged
};
