#include "shim/runtime/quick.h"

#include "shim/runtime/writer.h"

#define KNOWN(constant, value) _Static_assert((constant) == (value), "shim.S counts on it")
#define KNOWN_AT(constant, type, member) KNOWN(constant, offsetof(type, member))

KNOWN_AT(SHIM_PROCESS_GENERATION, struct shim_process, own.generation);

KNOWN_AT(SHIM_FUNCTION_TARGET, struct shim_function, traced_target);
KNOWN_AT(SHIM_FUNCTION_ENTRY, struct shim_function, quick_entry.id);
KNOWN_AT(SHIM_FUNCTION_RETURN, struct shim_function, quick_return.id);
KNOWN_AT(SHIM_QUICK_ENDS, union shim_quick_event, ends);
KNOWN(SHIM_QUICK_LAST, SHIM_QUICK_REGISTERS - 1);
KNOWN(SHIM_QUICK_ROOM_BYTES, WRITER_PLAIN_BYTES);

KNOWN(SHIM_PAGE_BITS, STACK_PAGE_BITS);
KNOWN(SHIM_PAGE_HASH, RECORD_HASH);
KNOWN(SHIM_PAGE_INDEX_BITS, RECORD_INDEX_BITS);
KNOWN(16, sizeof(struct slot_page));
KNOWN_AT(0, struct records, pages[0].page);
KNOWN_AT(8, struct records, pages[0].slots);
KNOWN_AT(SHIM_RECORD_RETURN_ADDRESS, struct return_record, return_address);
KNOWN_AT(SHIM_RECORD_CALLER_REGISTER, struct return_record, caller_register);
KNOWN_AT(SHIM_RECORD_ON_RETURN, struct return_record, on_return);
KNOWN_AT(SHIM_RECORD_ID, struct return_record, id);

KNOWN_AT(SHIM_WRITER_HOLDER, struct writer, holder);
KNOWN_AT(SHIM_WRITER_GENERATION, struct writer, generation);
KNOWN_AT(SHIM_WRITER_AT, struct writer, at);
KNOWN_AT(SHIM_WRITER_END, struct writer, end);
KNOWN_AT(SHIM_WRITER_LAST_TIME, struct writer, last.time_ns);
KNOWN_AT(SHIM_WRITER_LAST_FRAME, struct writer, last.frame);
KNOWN_AT(SHIM_WRITER_CLOCK_TICKS, struct writer, clock.ticks);
KNOWN_AT(SHIM_WRITER_CLOCK_NS, struct writer, clock.ns);
KNOWN_AT(SHIM_WRITER_CLOCK_SCALE, struct writer, clock.scale);
KNOWN_AT(SHIM_WRITER_CLOCK_LENGTH, struct writer, clock.length_ticks);
KNOWN(32, CLOCK_SCALE_BITS);
KNOWN_AT(SHIM_WRITER_RECORDS, struct writer, records);
KNOWN_AT(SHIM_WRITER_QUEUED_BYTES, struct writer, queued_bytes);
KNOWN_AT(SHIM_WRITER_PACKET, struct writer, stream.packet);

KNOWN_AT(SHIM_PACKET_EVENT_COUNT, struct trace_packet_header, event_count);
KNOWN_AT(SHIM_PACKET_END_NS, struct trace_packet_header, end_ns);
KNOWN_AT(SHIM_PACKET_CONTENT_BITS, struct trace_packet_header, content_bits);
KNOWN_AT(SHIM_HEADER_TIME, struct packet_compact_header, time_ns);
KNOWN_AT(SHIM_HEADER_FRAME, struct packet_compact_header, frame);
KNOWN(SHIM_HEADER_BYTES, sizeof(struct packet_compact_header));

static union shim_quick_event describe(const struct shim_event *event, const uint8_t *registers,
                                       size_t count)
{
    union shim_quick_event quick = {.id = (uint16_t)event->id};
    const struct shim_copy *copy = event->copies;
    unsigned size = sizeof(struct packet_compact_header);
    for (size_t i = 0; i < SHIM_QUICK_REGISTERS; i++) {
        if (i < count && copy->size && copy->offset == registers[i] * sizeof(uint64_t))
            size += copy++->size;
        quick.ends[i] = (uint8_t)size;
    }
    bool is_quick = event->is_plain && event->id < PACKET_EXTENDED_ID && !copy->size;
    return is_quick ? quick : (union shim_quick_event){.word = 0};
}

void quick_settle(struct shim_function *function)
{
    static const uint8_t arguments[] = {CPU_QUICK_ARGUMENTS}, results[] = {CPU_QUICK_RESULTS};
    // These pair with shim.S, which then reads `traced_target`.
    store_release(&function->quick_entry.word,
                  describe(function->on_entry, arguments, sizeof arguments).word);
    store_release(&function->quick_return.word,
                  describe(function->on_return, results, sizeof results).word);
    store_relaxed(&function->is_quick_settled, true);
}
