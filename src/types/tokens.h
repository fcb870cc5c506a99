// Cuts C or C++ text into tokens, as far as finding declarations needs. Lines that start with `#`
// and comments are left out.
#pragma once

#include "base/strbuf.h"
#include "base/vec.h"

#include <stdbool.h>

struct token {
    const char *text; // not terminated; NULL in the tokens that follow the last
    size_t length;
};

struct tokens {
    VEC_OF(struct token);
};

// Ends the list with a few empty tokens, so that looking ahead needs no checks.
void tokens_read(const char *text, struct tokens *tokens);

bool token_is(const struct token *token, const char *text);
// `words` has a space before and after each.
bool token_is_among(const struct token *token, const char *words);
bool token_is_word(const struct token *token);
// The token after the bracket that closes `open`, which is one of ( [ { <.
const struct token *token_skip_group(const struct token *open);
// Appends the token and a space.
void token_append(const struct token *token, struct strbuf *text);
