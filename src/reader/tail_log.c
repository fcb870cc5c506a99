#include "reader/tail_log.h"

#include "base/vec.h"

enum { MAX_LOG_BYTES = 128 << 20, DIGIT_BITS = 7, MORE = 1 << DIGIT_BITS };

// Numbers and times are kept as steps from the call before, in a form that reads backwards.
struct tail_log {
    VEC_OF(uint8_t);
    struct tail_call latest;
};

static void push_number(struct tail_log *log, uint64_t number)
{
    for (uint8_t more = 0; !more || number; more = MORE, number >>= DIGIT_BITS)
        vec_push(log, (uint8_t)(number % MORE | more));
}

static uint64_t pop_number(struct tail_log *log)
{
    for (uint64_t number = 0;;) {
        uint8_t digit = log->items[--log->count];
        number = number << DIGIT_BITS | digit % MORE;
        if (digit < MORE)
            return number;
    }
}

void tail_log_push(struct tail_log **log, const struct tail_call *call)
{
    if (!*log)
        *log = xcalloc(1, sizeof **log);
    if ((*log)->count >= MAX_LOG_BYTES)
        return;
    push_number(*log, call->number - (*log)->latest.number);
    push_number(*log, call->entry_ns - (*log)->latest.entry_ns);
    push_number(*log, call->class_index);
    (*log)->latest = *call;
}

bool tail_log_pop(struct tail_log *log, struct tail_call *call)
{
    if (!log || !log->count)
        return false;
    *call = log->latest;
    call->class_index = pop_number(log);
    log->latest.entry_ns -= pop_number(log);
    log->latest.number -= pop_number(log);
    return true;
}

void tail_log_free(struct tail_log *log)
{
    if (log)
        free(log->items);
    free(log);
}
