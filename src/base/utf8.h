// UTF-8 from a source that cannot be trusted to be valid.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The size of the character that `text` starts with, or 0 if that is not a whole, valid one.
size_t utf8_decode(const char *text, size_t length, uint32_t *code);

bool utf8_is_valid(const char *text, size_t length);

// `length`, less the first bytes of a character that a cut left at the end.
size_t utf8_trim_cut(const char *text, size_t length);

// Whether a terminal or a parser would obey `code` instead of showing it.
bool utf8_is_control(uint32_t code);
