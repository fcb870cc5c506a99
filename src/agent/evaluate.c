#include "agent/evaluate.h"

#include "agent/called_from.h"
#include "agent/softfloat.h"
#include "agent/thread.h"
#include "agent/walk.h"

#include <linux/prctl.h>

static struct outcome known(uint64_t value)
{
    return (struct outcome){value, VALUE_OK};
}

static struct outcome failed(uint32_t state)
{
    return (struct outcome){0, state};
}

static uint64_t read_number(const uint8_t *bytes, uint32_t size)
{
    uint64_t value = 0;
    if (size >= sizeof value) {
        __builtin_memcpy(&value, bytes, sizeof value);
        return value;
    }
    while (size--)
        value = value << 8 | bytes[size];
    return value;
}

bool evaluate_procname(const struct evaluation *evaluation, uint8_t name[PROCNAME_BYTES])
{
    return runtime_may(evaluation->fetch.agent, CALL_GET_NAME) &&
           cpu_syscall(SYS_prctl, PR_GET_NAME, (long)name, 0, 0, 0, 0) == 0;
}

static struct outcome outer_id(const struct fetch *fetch, int32_t told, int32_t own)
{
    if (!told && fetch->thread_buffer->pid_namespace != fetch->agent->settings.pid_namespace)
        return failed(VALUE_UNAVAILABLE);
    return known((uint64_t)(told ? told : own));
}

static SELDOM struct outcome read_context(const struct fetch *fetch, enum context_kind kind)
{
    const struct thread_buffer *thread_buffer = fetch->thread_buffer;
    switch (kind) {
    case CONTEXT_PID:
        return outer_id(fetch, thread_buffer->pid, thread_buffer->vpid);
    case CONTEXT_TID:
        return outer_id(fetch, thread_buffer->tid, thread_buffer_vtid(thread_buffer));
    case CONTEXT_VPID:
        return known((uint64_t)thread_buffer->vpid);
    case CONTEXT_VTID:
        return known((uint64_t)thread_buffer_vtid(thread_buffer));
    case CONTEXT_CPU_ID:
        return known(cpu_number());
    default:
        break;
    }
    uint64_t thread_pointer = runtime_thread_pointer(fetch->agent);
    int64_t errno_offset = fetch->agent->settings.errno_offset;
    if (!thread_pointer || (kind == CONTEXT_ERRNO && !errno_offset))
        return failed(VALUE_UNAVAILABLE);
    return known(kind == CONTEXT_ERRNO ? (uint64_t)cpu_thread_word(errno_offset) : thread_pointer);
}

// Takes a byte from a pattern, or for a wide text a character of UTF-8.
static inline uint32_t take_character(const char **pattern, uint32_t width)
{
    uint32_t code = (uint8_t) * (*pattern)++;
    if (width == 1 || code < 0xc0)
        return code;
    code &= code < 0xe0 ? 0x1f : code < 0xf0 ? 0x0f : 0x07;
    while ((**pattern & 0xc0) == 0x80)
        code = code << 6 | (*(*pattern)++ & 0x3f);
    return code;
}

// Returns 1 or 0, or -1 if the answer depends on what follows a text that is not whole. The text
// has `length` units of `width` bytes.
static inline __attribute__((always_inline)) int
match(const char *pattern, const uint8_t *text, uint32_t width, uint32_t length, bool is_whole)
{
    const char *after_star = NULL;
    uint32_t star_at = 0;
    for (uint32_t at = 0;;) {
        if (*pattern == '*') {
            if (!*++pattern)
                return 1;
            after_star = pattern;
            star_at = at;
            continue;
        }
        if (at == length && (!is_whole || !*pattern || !after_star))
            return is_whole ? !*pattern : -1;
        const char *literal = *pattern == '\\' && pattern[1] ? pattern + 1 : pattern;
        if (at < length && *literal &&
            take_character(&literal, width) == read_number(text + (size_t)at * width, width)) {
            pattern = literal;
            at++;
        } else if (after_star && star_at < length) {
            pattern = after_star;
            at = ++star_at;
        } else {
            return 0;
        }
    }
}

static SELDOM struct outcome match_procname(const struct evaluation *evaluation,
                                            const char *pattern)
{
    uint8_t name[PROCNAME_BYTES];
    if (!evaluate_procname(evaluation, name))
        return failed(VALUE_UNAVAILABLE);
    return known(match(pattern, name, 1, fetch_text_length(name, sizeof name), true) == 1);
}

// Most patterns are decided by the first bytes, so more are read only when that is not so.
static __attribute__((noinline)) struct outcome match_text(struct evaluation *evaluation,
                                                           const struct program_expr *expr,
                                                           uint64_t address, uint64_t length)
{
    const char *pattern = evaluate_follow(evaluation, expr->value);
    if (expr->size)
        length = runtime_min(length, UINT32_MAX) * expr->size;
    for (uint32_t limit = MATCH_FIRST_BYTES;; limit = MATCH_MOST_BYTES) {
        uint32_t wanted = (uint32_t)(expr->b ? runtime_min(length, limit) : limit);
        struct fetched text = fetch_some(&evaluation->fetch, address, wanted, !expr->b);
        if (text.state != VALUE_OK)
            return failed(text.state);
        uint32_t size = expr->b ? text.size : fetch_text_length(text.bytes, text.size);
        bool is_whole = expr->b ? size == length : size < text.size;
        int result = expr->size
                         ? match(pattern, text.bytes, expr->size, size / expr->size, is_whole)
                         : match(pattern, text.bytes, 1, size, is_whole);
        if (result >= 0)
            return known((uint64_t)result);
        if (limit == MATCH_MOST_BYTES)
            return failed(VALUE_UNAVAILABLE);
    }
}

static __attribute__((noinline)) struct outcome compare_text(struct evaluation *evaluation,
                                                             const struct program_expr *expr,
                                                             uint64_t address, uint64_t length)
{
    const uint8_t *other = evaluate_follow(evaluation, expr->value);
    uint32_t common = 0;
    while (common < length && other[common])
        common++;
    struct fetched text = fetch_all(&evaluation->fetch, address, common);
    if (text.state != VALUE_OK)
        return failed(text.state);
    for (uint32_t i = 0; i < common; i++)
        if (text.bytes[i] != other[i])
            return known(text.bytes[i] < other[i] ? UINT64_MAX : 1);
    return known(other[common] ? UINT64_MAX : common < length);
}

// This is FNV-1a.
static __attribute__((noinline)) struct outcome hash_text(struct evaluation *evaluation,
                                                          uint64_t address)
{
    struct fetched text = fetch_some(&evaluation->fetch, address, HASH_MOST_BYTES, true);
    if (text.state != VALUE_OK)
        return failed(text.state);
    uint32_t length = fetch_text_length(text.bytes, text.size);
    uint64_t hash = 0xcbf29ce484222325;
    for (uint32_t i = 0; i < length; i++)
        hash = (hash ^ text.bytes[i]) * 0x100000001b3;
    return length < text.size ? known(hash) : failed(VALUE_UNAVAILABLE);
}

static struct outcome calculate(const struct program_expr *expr, uint64_t a, uint64_t b)
{
    unsigned unused_bits = (unsigned)(64 - expr->value) % 64;
    switch (expr->op) {
    case EXPR_SIGN_EXTEND:
        return known((uint64_t)((int64_t)(a << unused_bits) >> unused_bits));
    case EXPR_ZERO_EXTEND:
        return known(a << unused_bits >> unused_bits);
    case EXPR_ADD:
        return known(a + b);
    case EXPR_SUBTRACT:
        return known(a - b);
    case EXPR_MULTIPLY:
        return known(a * b);
    case EXPR_DIVIDE:
        if (!b)
            return failed(VALUE_UNAVAILABLE);
        return known(b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b));
    case EXPR_REMAINDER:
        if (!b)
            return failed(VALUE_UNAVAILABLE);
        return known(b == UINT64_MAX ? 0 : (uint64_t)((int64_t)a % (int64_t)b));
    case EXPR_AND:
        return known(a & b);
    case EXPR_OR:
        return known(a | b);
    case EXPR_XOR:
        return known(a ^ b);
    case EXPR_SHIFT_LEFT:
        return known(b < 64 ? a << b : 0);
    case EXPR_SHIFT_RIGHT:
        return known(b < 64 ? a >> b : 0);
    case EXPR_SHIFT_RIGHT_SIGNED:
        return known((uint64_t)((int64_t)a >> runtime_min(b, 63)));
    case EXPR_EQUAL:
        return known(a == b);
    case EXPR_LESS:
        return known(a < b);
    case EXPR_LESS_SIGNED:
        return known((int64_t)a < (int64_t)b);
    case EXPR_FLOAT_EQUAL:
        return known(softfloat_is_equal(a, b));
    case EXPR_FLOAT_LESS:
        return known(softfloat_is_less(a, b));
    case EXPR_FLOAT_FROM_SINGLE:
        return known(softfloat_from_single((uint32_t)a));
    case EXPR_FLOAT_FROM_EXTENDED:
        return known(softfloat_from_extended(a, (uint16_t)b));
    case EXPR_FLOAT_FROM_SIGNED:
    case EXPR_FLOAT_FROM_UNSIGNED:
        return known(softfloat_from_integer(a, expr->op == EXPR_FLOAT_FROM_SIGNED));
    case EXPR_NOT:
        return known(!a);
    default:
        return failed(VALUE_UNAVAILABLE);
    }
}

static struct outcome evaluate_leaf(const struct evaluation *evaluation,
                                    const struct program_expr *expr)
{
    const struct hit *hit = evaluation->hit;
    const struct return_record *record = (const struct return_record *)hit->record;
    switch (expr->op) {
    case EXPR_CONSTANT:
        return known(expr->value);
    case EXPR_ADDRESS:
        return known(expr->value + hit->bias);
    case EXPR_REGISTER:
        return known(read_number(hit->registers + expr->value, 8));
    case EXPR_SELF:
        return known(read_number(evaluation->self.bytes + expr->value, expr->size));
    case EXPR_SELF_ADDRESS:
        return evaluation->self.address ? known(evaluation->self.address)
                                        : failed(VALUE_UNAVAILABLE);
    case EXPR_WALKED:
        return known(evaluation->walked[expr->value]);
    case EXPR_SAVED:
        if (record && record->saved_states[expr->value] == SAVED_ON_GO_STACK)
            return known(record->saved[expr->value] + evaluation->fetch.own.end);
        return record
                   ? (struct outcome){record->saved[expr->value], record->saved_states[expr->value]}
                   : failed(VALUE_UNAVAILABLE);
    case EXPR_CONTEXT:
        if (expr->value == CONTEXT_IS_KEPT)
            return known(record && record->trigger.is_kept);
        if (expr->value == CONTEXT_DURATION)
            return known(record && !(record->id & RAW_DOUBTFUL) ? record->duration_ns
                                                                : DURATION_UNKNOWN);
        return expr->value == CONTEXT_GOROUTINE
                   ? known(hit->goroutine)
                   : read_context(&evaluation->fetch, (enum context_kind)expr->value);
    case EXPR_CALLED_FROM:
        return known(called_from_holds(&evaluation->fetch, hit, expr));
    case EXPR_MATCH_PROCNAME:
        return match_procname(evaluation, evaluate_follow(evaluation, expr->value));
    default:
        return failed(VALUE_UNAVAILABLE);
    }
}

struct outcome evaluate(struct evaluation *evaluation, program_ref reference)
{
    const struct program_expr *expr = evaluate_follow(evaluation, reference);
    if (!expr->a)
        return evaluate_leaf(evaluation, expr);

    struct outcome a = evaluate(evaluation, expr->a);
    if (expr->op == EXPR_SELECT)
        return a.state == VALUE_OK ? evaluate(evaluation, a.value ? expr->b : expr->c) : a;
    bool is_logic = expr->op == EXPR_BOTH || expr->op == EXPR_EITHER;
    bool decisive = expr->op == EXPR_EITHER;
    if (is_logic && a.state == VALUE_OK && (a.value != 0) == decisive)
        return known(decisive);

    // Even after a failure, so that its reads join the same batch.
    struct outcome b = expr->b ? evaluate(evaluation, expr->b) : known(0);
    if (is_logic && b.state == VALUE_OK && (b.value != 0) == decisive)
        return known(decisive);
    if (a.state != VALUE_OK || b.state != VALUE_OK)
        return failed(a.state != VALUE_OK ? a.state : b.state);
    if (is_logic)
        return known(!decisive);
    if (expr->op == EXPR_MATCH)
        return match_text(evaluation, expr, a.value, b.value);
    if (expr->op == EXPR_HASH_TEXT)
        return hash_text(evaluation, a.value);
    if (expr->op == EXPR_SEARCH)
        return walk_search(evaluation, evaluate, expr, a.value, b.value);
    if (expr->op == EXPR_COMPARE)
        return compare_text(evaluation, expr, a.value, b.value);
    if (expr->op != EXPR_LOAD)
        return calculate(expr, a.value, b.value);
    struct fetched loaded = fetch_all(&evaluation->fetch, a.value, expr->size);
    return loaded.state == VALUE_OK ? known(read_number(loaded.bytes, expr->size))
                                    : failed(loaded.state);
}
