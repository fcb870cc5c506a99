// Has the system's C or C++ compiler work on text, in a temporary folder.
#pragma once

#include "base/strbuf.h"
#include "base/vec.h"
#include "types/cxx_library.h"

// $CC or cc, $CXX or c++; for libc++, clang++ unless $CXX is a clang. If the compiler rejects the
// text, these succeed, but leave `output` empty or `image` NULL, and put what it said in
// `complaints`.
MUST_USE struct error *compiler_preprocess(bool is_cxx, enum cxx_library library, const char *text,
                                           const struct strings *flags, struct strbuf *output,
                                           struct strbuf *complaints);
// Builds preprocessed text into a library whose DWARF describes every type.
MUST_USE struct error *compiler_describe(bool is_cxx, enum cxx_library library, const char *text,
                                         struct image **image, struct strbuf *complaints);
