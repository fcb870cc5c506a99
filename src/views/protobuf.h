// Writes the Protocol Buffers wire format, of which an export needs only these few forms.
#pragma once

#include "base/strbuf.h"

#include <stdint.h>

// Also for a bool, an enum, and a signed number of the plain kind.
void protobuf_add_number(struct strbuf *out, unsigned field, uint64_t number);
void protobuf_add_double(struct strbuf *out, unsigned field, double number);

// A string or a message is whatever is added between these two.
size_t protobuf_begin(struct strbuf *out, unsigned field);
void protobuf_end(struct strbuf *out, size_t begun);
