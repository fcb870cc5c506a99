// Recognises the names of the parts that a compiler splits off a function, such as `main.cold`.
#pragma once

#include <stdbool.h>

bool is_cold_name(const char *name);
// Where the name of the parent ends in that of a part. NULL for any other name.
const char *cold_name_suffix(const char *name);
