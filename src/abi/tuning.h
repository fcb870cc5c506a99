// Numbers that only speed depends on.
#pragma once

enum { CACHE_LINE_BYTES = 64 };

// 2^64 divided by the golden ratio. The upper bits of a product with it make a good hash.
#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL
