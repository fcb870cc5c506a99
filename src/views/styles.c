#include "views/styles.h"

#include "abi/varargs.h"
#include "views/text.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <linux/netlink.h>
#include <math.h>
#include <string.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>

enum { FIRST_REAL_TIME_SIGNAL = 32, LAST_SIGNAL = 64, LAST_ERRNO = 4095 };

static bool add_name(struct strbuf *out, const struct style *style, int64_t number)
{
    const char *name = style_name_of(style, number);
    if (name)
        strbuf_add(out, name);
    return name;
}

static void add_name_or_number(struct strbuf *out, const char *style, int64_t number)
{
    if (!add_name(out, style_find(style), number))
        strbuf_format(out, "%" PRId64, number);
}

// C libraries keep different real-time signals for themselves, so those are counted from the last.
static bool add_signal(struct strbuf *out, int64_t number)
{
    if (number < FIRST_REAL_TIME_SIGNAL || number > LAST_SIGNAL)
        return add_name(out, style_find("signal"), number);
    strbuf_format(out, number < LAST_SIGNAL ? "SIGRTMAX-%d" : "SIGRTMAX",
                  LAST_SIGNAL - (int)number);
    return true;
}

static bool add_flags(struct strbuf *out, const struct style *style, uint64_t bits)
{
    size_t start = out->length;
    uint64_t named = 0;
    for (const struct style_name *flag = style->names; flag < style->names + style->count; flag++) {
        uint64_t mask = (uint64_t)(flag->mask ? flag->mask : flag->value);
        if ((bits & mask) != (uint64_t)flag->value || named & mask)
            continue;
        strbuf_format(out, "%s%s", out->length > start ? "|" : "", flag->name);
        named |= mask;
    }
    if (bits & ~named)
        strbuf_format(out, style->kind == STYLE_MODE ? "%s%#04" PRIo64 : "%s%#" PRIx64,
                      out->length > start ? "|" : "", bits & ~named);
    return out->length > start;
}

static bool add_character(struct strbuf *out, int64_t number)
{
    static const char controls[] = "\0\t\n\r'\\", letters[] = "0tnr'\\";
    const char *control =
        number >= 0 && number <= '~' ? memchr(controls, (int)number, sizeof controls - 1) : NULL;
    if (control)
        strbuf_format(out, "'\\%c'", letters[control - controls]);
    else if (number >= ' ' && number <= '~')
        strbuf_format(out, "'%c'", (char)number);
    return control || (number >= ' ' && number <= '~');
}

static bool add_code_point(struct strbuf *out, uint64_t code)
{
    enum { FIRST_PRINTABLE = 0xa0, FIRST_SURROGATE = 0xd800, LAST_SURROGATE = 0xdfff };
    if (code > 0x10ffff || (code >= FIRST_SURROGATE && code <= LAST_SURROGATE))
        return false;
    if (code < FIRST_PRINTABLE) {
        if (!add_character(out, (int64_t)code))
            strbuf_format(out, "'\\u{%" PRIx64 "}'", code);
        return true;
    }
    unsigned following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    strbuf_format(out, "'%c", (char)(0xff80 >> following | code >> 6 * following));
    while (following--)
        strbuf_add_char(out, (char)(0x80 | (code >> 6 * following & 0x3f)));
    strbuf_add_char(out, '\'');
    return true;
}

static void add_wait_status(struct strbuf *out, int status)
{
    if (WIFEXITED(status)) {
        strbuf_format(out, "{exited %d}", WEXITSTATUS(status));
    } else if (WIFCONTINUED(status)) {
        strbuf_add(out, "{continued}");
    } else {
        int signal = WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status);
        strbuf_add(out, WIFSTOPPED(status) ? "{stopped by " : "{killed by ");
        if (!add_signal(out, signal))
            strbuf_format(out, "%d", signal);
        strbuf_add(out, !WIFSTOPPED(status) && WCOREDUMP(status) ? ", core dumped}" : "}");
    }
}

static bool add_number(struct strbuf *out, const struct style *style,
                       const struct stored_value *value, int64_t before)
{
    int64_t number = (int64_t)stored_integer(value);
    uint64_t bits = (uint64_t)number & UINT64_MAX >> (64 - 8 * value->layout->size);
    switch (style->kind) {
    case STYLE_NAMES:
        return add_name(out, style, number);
    case STYLE_CODES:
        if (!add_name(out, style, number) && value->layout->kind != LAYOUT_ADDRESS)
            strbuf_format(out, "%#" PRIx64, bits);
        return style_name_of(style, number) || value->layout->kind != LAYOUT_ADDRESS;
    case STYLE_FLAGS:
    case STYLE_MODE:
        return add_flags(out, style, bits);
    case STYLE_SIGNAL:
        return add_signal(out, number);
    case STYLE_CHARACTER:
        return add_character(out, number);
    case STYLE_CODE_POINT:
        return add_code_point(out, bits);
    case STYLE_WAIT_STATUS:
        add_wait_status(out, (int)number);
        return true;
    case STYLE_DEPENDENT:
        style = style_find(style_name_of(style, before));
        return style && add_number(out, style, value, 0);
    default:
        return false;
    }
}

static bool has_bit(const uint8_t *bytes, uint32_t bit)
{
    return bytes[bit / 8] >> bit % 8 & 1;
}

// A set of most signals is given as those that it lacks.
static void add_signals(struct strbuf *out, const uint8_t *bytes)
{
    uint32_t count = 0;
    for (uint32_t bit = 0; bit < LAST_SIGNAL; bit++)
        count += has_bit(bytes, bit);
    bool is_inverted = count > LAST_SIGNAL / 2;
    strbuf_add(out, is_inverted ? "~{" : "{");
    const char *separator = "";
    for (uint32_t bit = 0; bit < LAST_SIGNAL; bit++) {
        if (has_bit(bytes, bit) == is_inverted)
            continue;
        strbuf_add(out, separator);
        add_signal(out, bit + 1);
        separator = ", ";
    }
    strbuf_add_char(out, '}');
}

static bool add_set(struct strbuf *out, const struct stored_value *value)
{
    const struct layout *array = value->layout->members->layout;
    uint32_t bit_count = 8 * array->count * array->element->size;
    if (array->is_cut || bit_count < LAST_SIGNAL)
        return false;
    if (styles_has(value->layout, STYLE_SIGNAL_SET)) {
        add_signals(out, value->bytes);
        return true;
    }
    const char *separator = "";
    strbuf_add_char(out, '{');
    for (uint32_t bit = 0; bit < bit_count; bit++) {
        if (has_bit(value->bytes, bit)) {
            strbuf_format(out, "%s%u", separator, bit);
            separator = ", ";
        }
    }
    strbuf_add_char(out, '}');
    return true;
}

// An abstract name starts with a NUL, and may have more. Each is written as `@`.
static void add_socket_path(struct strbuf *out, const char *path, size_t size)
{
    size = *path ? strnlen(path, size) : size;
    strbuf_add_char(out, ' ');
    for (size_t i = 0; i < size; i++)
        strbuf_add_bytes(out, path[i] ? path + i : "@", 1);
}

static bool add_socket_address(struct strbuf *out, const struct stored_value *value)
{
    union {
        struct sockaddr_storage any;
        struct sockaddr_in in;
        struct sockaddr_in6 in6;
        struct sockaddr_un un;
        struct sockaddr_nl netlink;
    } address = {0};
    size_t size = value->count < sizeof address ? value->count : sizeof address;
    if (size < sizeof(sa_family_t))
        return false;
    memcpy(&address, value->bytes, size);
    sa_family_t family = address.any.ss_family;
    char host[INET6_ADDRSTRLEN];
    add_name_or_number(out, "address_family", family);
    if (family == AF_INET && size >= offsetof(struct sockaddr_in, sin_zero)) {
        strbuf_format(out, " %s:%u", inet_ntop(family, &address.in.sin_addr, host, sizeof host),
                      ntohs(address.in.sin_port));
    } else if (family == AF_INET6 && size >= offsetof(struct sockaddr_in6, sin6_scope_id)) {
        strbuf_format(out, " [%s", inet_ntop(family, &address.in6.sin6_addr, host, sizeof host));
        if (address.in6.sin6_scope_id)
            strbuf_format(out, "%%%u", address.in6.sin6_scope_id);
        strbuf_format(out, "]:%u", ntohs(address.in6.sin6_port));
    } else if (family == AF_UNIX && size > sizeof family) {
        add_socket_path(out, (const char *)&address + sizeof family, size - sizeof family);
    } else if (family == AF_NETLINK && size >= sizeof address.netlink) {
        strbuf_format(out, " pid %u groups %#x", address.netlink.nl_pid, address.netlink.nl_groups);
    } else {
        for (size_t i = sizeof family; i < size; i++)
            strbuf_format(out, i == sizeof family ? " %02x" : "%02x", value->bytes[i]);
    }
    return true;
}

// 0 past the end.
static uint32_t wide_unit(const struct stored_value *value, uint32_t index)
{
    uint32_t code = 0;
    size_t size = value->layout->element->size;
    if (index < value->count)
        memcpy(&code, value->bytes + index * size, size);
    return code;
}

// As a literal, so with an escape for all that is not plain ASCII.
static void add_wide_text(struct strbuf *out, const struct stored_value *value)
{
    enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_BITS = 10 };
    const struct layout *unit = value->layout->element;
    bool is_utf16 = unit->size == sizeof(uint16_t);
    strbuf_add(out, is_utf16 ? "u\"" : unit->is_signed ? "L\"" : "U\"");
    for (uint32_t i = 0; i < value->count; i++) {
        uint32_t code = wide_unit(value, i), low = wide_unit(value, i + 1) - LOW_SURROGATE;
        if (is_utf16 && !((code - HIGH_SURROGATE) >> SURROGATE_BITS) && !(low >> SURROGATE_BITS)) {
            code = UINT16_MAX + 1 + ((code - HIGH_SURROGATE) << SURROGATE_BITS | low);
            i++;
        }
        if (code >= ' ' && code <= '~')
            strbuf_format(out, code == '"' || code == '\\' ? "\\%c" : "%c", (char)code);
        else
            strbuf_format(out, code > UINT16_MAX ? "\\U%08x" : "\\u%04x", code);
    }
    strbuf_add(out, value->state == VALUE_CUT ? "\"..." : "\"");
}

static bool add_duration(struct strbuf *out, const struct stored_value *value)
{
    const struct layout *layout = value->layout;
    if (layout->kind == LAYOUT_INTEGER)
        text_add_integer(out, stored_integer(value), layout->is_signed);
    else if (isfinite(stored_float(value)))
        text_add_float(out, stored_float(value),
                       layout->kind == LAYOUT_FLOAT ? layout->size : sizeof(long double));
    else
        return false;
    strbuf_add(out, layout->style->names->name);
    return true;
}

// In ISO 8601 and UTC, with as many decimals as the unit has.
static bool add_date(struct strbuf *out, const struct stored_value *value)
{
    const struct style_name *unit = value->layout->style->names;
    __int128 ticks = (__int128)stored_integer(value) * unit->value;
    __int128 fraction = (ticks % unit->mask + unit->mask) % unit->mask;
    __int128 seconds = (ticks - fraction) / unit->mask;
    time_t time = (time_t)seconds;
    struct tm parts;
    char text[64];
    if (time != seconds || !gmtime_r(&time, &parts) ||
        !strftime(text, sizeof text, "%FT%T", &parts))
        return false;
    strbuf_add(out, text);
    strbuf_add(out, fraction ? "." : "");
    for (int64_t place = unit->mask / 10; fraction && place; place /= 10)
        strbuf_add_char(out, (char)('0' + fraction / place % 10));
    strbuf_add_char(out, 'Z');
    return true;
}

bool styles_add(struct strbuf *out, const struct stored_value *value, int64_t before)
{
    const struct style *style = value->layout->style;
    int number;
    switch (style ? style->kind : STYLE_MINOR) {
    case STYLE_SIGNAL_SET:
    case STYLE_BIT_SET:
        return add_set(out, value);
    case STYLE_SOCKET_ADDRESS:
        return add_socket_address(out, value);
    case STYLE_OPTION_VALUE:
        if (value->count != sizeof number || value->state != VALUE_OK)
            return false;
        memcpy(&number, value->bytes, sizeof number);
        strbuf_format(out, "&%d", number);
        return true;
    case STYLE_WIDE_TEXT:
        add_wide_text(out, value);
        return true;
    case STYLE_DURATION:
        return add_duration(out, value);
    case STYLE_DATE:
        return add_date(out, value);
    case STYLE_TUPLE:
    case STYLE_ENTRY:
    case STYLE_VARARG:
    case STYLE_NUMBERED:
    case STYLE_HANDLE:
    case STYLE_BY_ADDRESS:
    case STYLE_REFERENCE:
    case STYLE_ANNOTATED:
    case STYLE_MINOR:
    case STYLE_NIL:
    case STYLE_RESULTS:
        return false;
    default:
        return add_number(out, style, value, before);
    }
}

static int64_t errno_in(const struct field_walk *walk)
{
    const struct layout *layout = walk->value.layout;
    if (layout->kind != LAYOUT_INTEGER || !stored_is_present(&walk->value))
        return 0;
    int64_t number = (int64_t)stored_integer(&walk->value);
    if (walk->field->role == FIELD_ERRNO || styles_has(layout, STYLE_ERROR))
        return number;
    return styles_has(layout, STYLE_NEGATED_ERROR) && number < 0 && number >= -LAST_ERRNO ? -number
                                                                                          : 0;
}

bool styles_add_errno(struct strbuf *out, const struct event *event)
{
    const struct event_class *class = event->class->class;
    bool may_have_one = false;
    for (const struct field *field = class->fields; field < class->fields + class->field_count;
         field++)
        may_have_one |=
            field->role == FIELD_ERRNO || (field->role == FIELD_RESULT && field->layout->style);
    for (struct field_walk walk = {.event = event}; may_have_one && field_walk_next(&walk);) {
        if (errno_in(&walk)) {
            add_name_or_number(out, "errno", errno_in(&walk));
            return true;
        }
    }
    return false;
}

struct stored_value styles_vararg(const struct stored_value *element)
{
    static const struct style hex = {"hex", STYLE_CODES, NULL, 0};
    static const struct style octal = {"octal", STYLE_MODE, NULL, 0};
    static const struct style character = {"character", STYLE_CHARACTER, NULL, 0};
    static const struct layout layouts[] = {
        [VARARG_NONE] = {LAYOUT_ADDRESS, .size = 8},
        [VARARG_SIGNED] = {LAYOUT_INTEGER, 8, .is_signed = true},
        [VARARG_UNSIGNED] = {LAYOUT_INTEGER, .size = 8},
        [VARARG_HEX] = {LAYOUT_INTEGER, 8, .style = &hex},
        [VARARG_OCTAL] = {LAYOUT_INTEGER, 8, .style = &octal},
        [VARARG_CHARACTER] = {LAYOUT_INTEGER, 4, .is_signed = true, .style = &character},
        [VARARG_FLOAT] = {LAYOUT_FLOAT, .size = 8},
        [VARARG_ADDRESS] = {LAYOUT_ADDRESS, .size = 8},
    };
    const uint8_t *at = element->bytes;
    struct stored_value kind = stored_open(stored_part(element, 0), &at);
    struct stored_value bits = stored_open(stored_part(element, 1), &at);
    if (*kind.bytes >= COUNT_OF(layouts))
        return stored_open(stored_part(element, 2), &at);
    bits.layout = &layouts[*kind.bytes];
    return bits;
}
