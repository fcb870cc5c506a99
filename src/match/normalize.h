// One C++ name can be written in many ways. Two spellings of it give the same text here, which is
// for comparing and never for showing.
#pragma once

#include "base/strbuf.h"

#include <stdbool.h>

bool normalize_is_word_char(char character);

// Appends `name` with a space only where two words would run together.
void normalize_tighten(const char *name, struct strbuf *text);

// Appends `name` tightened, and without what one writer gives and another leaves out: the result
// type, names of parameters, ABI tags, inline and anonymous namespaces and default template
// arguments. `const char *` becomes `char const*`, and `size_t` what it stands for.
void normalize_canonical(const char *name, struct strbuf *text);

// Appends a name without its template arguments.
void normalize_without_templates(const char *name, struct strbuf *text);
// The same for Rust, where `<a::B as Trait>::f` and `<a::B>::f` become `a::B::f` too.
void normalize_rust_path(const char *name, struct strbuf *text);
// The same for Go, where `a.(*B[int]).f` becomes `a.(*B).f`, and `a.f.abi0` becomes `a.f`.
void normalize_go_name(const char *name, struct strbuf *text);

// If `operator` and its sign start at `at`, their length; else 0.
size_t normalize_operator_length(const char *at);

// What follows the first `::` that is in no brackets, or NULL.
const char *normalize_skip_scope(const char *name);

// Where the parameter list opens in a tightened name, or NULL.
const char *normalize_find_parameters(const char *name);
