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

// What shim.S knows of C's structs, mostly the offsets of members. shim/runtime/quick.c checks
// them.
#define SHIM_PROCESS_GENERATION 0

#define SHIM_FUNCTION_TARGET 0
#define SHIM_FUNCTION_ENTRY 16
#define SHIM_FUNCTION_RETURN 24
#define SHIM_QUICK_ENDS 2
#define SHIM_QUICK_LAST 5
#define SHIM_QUICK_ROOM_BYTES 150

#define SHIM_PAGE_BITS 12
#define SHIM_PAGE_HASH 0x61c88647
#define SHIM_PAGE_INDEX_BITS 18
#define SHIM_RECORD_RETURN_ADDRESS 0
#define SHIM_RECORD_CALLER_REGISTER 8
#define SHIM_RECORD_ON_RETURN 16
#define SHIM_RECORD_ID 24
// A record's `on_return` is the function whose return is recorded, or NULL, plus this bit if the
// return closes a span.
#define SHIM_CLOSES_SPAN 1

#define SHIM_WRITER_HOLDER 0
#define SHIM_WRITER_GENERATION 8
#define SHIM_WRITER_AT 16
#define SHIM_WRITER_END 24
#define SHIM_WRITER_LAST_TIME 32
#define SHIM_WRITER_LAST_FRAME 40
#define SHIM_WRITER_CLOCK_TICKS 56
#define SHIM_WRITER_CLOCK_NS 64
#define SHIM_WRITER_CLOCK_SCALE 72
#define SHIM_WRITER_CLOCK_LENGTH 80
#define SHIM_WRITER_RECORDS 88
#define SHIM_WRITER_QUEUED_BYTES 96
#define SHIM_WRITER_PACKET 104

#define SHIM_PACKET_EVENT_COUNT 12
#define SHIM_PACKET_END_NS 24
#define SHIM_PACKET_CONTENT_BITS 32
#define SHIM_HEADER_TIME 2
#define SHIM_HEADER_FRAME 6
#define SHIM_HEADER_BYTES 8
