// Floating point in integer registers, since the agent must leave the others alone. A double is its
// 64 bits.
#pragma once

#include <stdbool.h>
#include <stdint.h>

uint64_t softfloat_from_single(uint32_t bits);
uint64_t softfloat_from_extended(uint64_t significand, uint16_t sign_and_exponent);
uint64_t softfloat_from_integer(uint64_t value, bool is_signed);

bool softfloat_is_equal(uint64_t a, uint64_t b);
bool softfloat_is_less(uint64_t a, uint64_t b);
