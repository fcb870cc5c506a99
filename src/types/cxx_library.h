// The C++ standard libraries, which lay out the same types in different ways.
#pragma once

#include "image/image.h"

enum cxx_library { CXX_NONE, CXX_GNU, CXX_GNU_OLD_ABI, CXX_LLVM, CXX_LIBRARY_COUNT };

// CXX_NONE unless a symbol shows it.
enum cxx_library cxx_library_of_image(struct image *image);
// The one that preprocessed text has included.
enum cxx_library cxx_library_of_text(const char *text);
