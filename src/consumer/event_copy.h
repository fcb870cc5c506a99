// Copies a raw event out of its sub-buffer, for a filter that holds events back. A backtrace that
// repeats an earlier one (abi/backtrace.h) is written out, so the copy stands by itself.
#pragma once

#include "base/strbuf.h"
#include "consumer/packetizer.h"

// `timed` is what packetizer_read() made of `raw`, and the events from `oldest` on may be referred
// to. Fails, having added nothing, if the event refers to anything but a backtrace there.
bool event_copy_add(struct strbuf *events, const struct timed_event *timed, const uint8_t *raw,
                    const uint8_t *oldest);
