// What passes through a control socket. Each side sends a run of fields, each a tag byte, a text
// and a NUL. A connection carries one request, which ends with WIRE_END, and one reply, which ends
// with WIRE_END too. Commands travel as their words, so both sides use the one parser.
#pragma once

#include "base/strbuf.h"

#include <stdbool.h>

enum { WIRE_MAX_BYTES = 8 << 20 };

enum wire_tag {
    WIRE_END = '.',

    WIRE_VERSION = 'V', // of graft; comes first
    WIRE_FOLDER = 'F',  // the client's working directory
    WIRE_ID = 'I',      // "ID=ID": a client outside the session's PID namespace translates its own
    WIRE_WORD = 'W',
    WIRE_ORIGIN = 'P',  // of a word of a script
    WIRE_COMMAND = 'O', // closes the words and origins before it

    WIRE_OUTPUT = 'T',
    WIRE_NOTE = 'N',
    WIRE_ERROR = 'E',
    WIRE_USAGE_ERROR = 'U',
    WIRE_HINT = 'H',
};

struct wire_field {
    enum wire_tag tag;
    const char *text;
    size_t next; // the offset of the field after it
};

void wire_add(struct strbuf *message, enum wire_tag tag, const char *text);
// Moves `field`, which starts zeroed, to the next one. False at the end, or where it is cut short.
bool wire_next(const struct strbuf *message, struct wire_field *field);
bool wire_is_whole(const struct strbuf *message);
