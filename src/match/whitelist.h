// A list of functions, one a line, as people and tools save it: with a byte order mark, in UTF-16,
// with any line ending, blank lines, comments and stray spaces, or straight from nm.
#pragma once

#include "base/strbuf.h"
#include "match/matcher.h"

enum { MAX_WHITELIST_BYTES = 256 << 20 };

// `path` is "-" for stdin.
MUST_USE struct error *whitelist_read(const char *path, struct strbuf *contents);

// Adds a pattern for each line that names code; what nm calls data or undefined is left out.
MUST_USE struct error *whitelist_parse(struct pattern_store *store, const char *path,
                                       const char *bytes, size_t length, struct patterns *patterns);

// For any list that people type. The first appends it as UTF-8, and says whether it is text; the
// second turns all that looks like a space into one.
bool whitelist_decode(const char *bytes, size_t length, struct strbuf *text);
void whitelist_blank_out(char *line);
// Cuts the next line off `rest`, however it ends.
char *whitelist_next_line(char **rest);
