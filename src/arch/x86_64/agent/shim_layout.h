// Where a shim keeps registers, as offsets into hit.registers. Assembly reads this too.
#pragma once

#define SHIM_HIT_BYTES 32 // what comes before them
#define SHIM_GENERAL_COUNT 16
#define SHIM_SCRATCH_REGISTER 11 // any call through the loader may change it, so it is not kept
#define SHIM_VECTORS_AT 256
#define SHIM_VECTOR_COUNT 8
#define SHIM_VECTOR_BYTES 64
#define SHIM_X87_AT 768 // as FNSAVE leaves it
#define SHIM_X87_FIRST_AT (SHIM_X87_AT + 28)
#define SHIM_X87_BYTES 10
#define SHIM_FRAME_BYTES 920

#define SHIM_ENTRY_BYTES 16

// The bits of shim_event.wide_registers.
#define SHIM_WIDE_XMM 1
#define SHIM_WIDE_YMM 2
#define SHIM_WIDE_ZMM 4
#define SHIM_WIDE_X87 8
