#include "base/utf8.h"

static size_t size_from_lead(unsigned char lead)
{
    if (lead < 0x80)
        return 1;
    if (lead < 0xc2 || lead > 0xf4)
        return 0;
    return (size_t)2 + (lead >= 0xe0) + (lead >= 0xf0);
}

static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

size_t utf8_decode(const char *text, size_t length, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t size = length ? size_from_lead((unsigned char)text[0]) : 0;
    if (!size || size > length)
        return 0;
    *code = (unsigned char)text[0] & (size == 1 ? 0x7fu : 0x7fu >> size);
    for (size_t i = 1; i < size; i++) {
        if (!is_continuation(text[i]))
            return 0;
        *code = *code << 6 | (text[i] & 0x3f);
    }
    bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least[size] || *code > 0x10ffff || is_surrogate ? 0 : size;
}

bool utf8_is_valid(const char *text, size_t length)
{
    uint32_t code;
    for (size_t at = 0, size; at < length; at += size) {
        size = (unsigned char)text[at] < 0x80 ? 1 : utf8_decode(text + at, length - at, &code);
        if (!size)
            return false;
    }
    return true;
}

size_t utf8_trim_cut(const char *text, size_t length)
{
    for (size_t kept = 1; kept <= 3 && kept <= length; kept++)
        if (!is_continuation(text[length - kept]))
            return size_from_lead((unsigned char)text[length - kept]) > kept ? length - kept
                                                                             : length;
    return length;
}

bool utf8_is_control(uint32_t code)
{
    return code < ' ' || (code >= 0x7f && code <= 0x9f) ||
           (code >= 0x2028 && code <= 0x202e) || // line breaks and changes of direction
           (code >= 0x2066 && code <= 0x2069) || // more of those
           code == 0xfffe || code == 0xffff;     // XML forbids them
}
