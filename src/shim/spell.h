// Any text, written so that a compiler takes it for text and for nothing else.
#pragma once

#include "base/strbuf.h"

// A C string literal, or NULL for NULL.
void spell_string(struct strbuf *out, const char *text);
// The same, with each line of the text on a line of its own.
void spell_lines(struct strbuf *out, const char *text);
// In double quotes, for an assembler's symbol or a word of a compiler's @file.
void spell_quoted(struct strbuf *out, const char *text);
// Within a block comment.
void spell_comment(struct strbuf *out, const char *text);
// An initialiser for an array of uint64_t that holds the bytes.
void spell_words(struct strbuf *out, const void *bytes, size_t size);
