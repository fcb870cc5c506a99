#include "cli/command.h"

#include "base/strbuf.h"

void command_say(const char *format, ...)
{
    scoped_strbuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vformat(&text, format, arguments);
    va_end(arguments);

    scoped_strbuf line = {0};
    strbuf_add(&line, "graft: ");
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.bytes[i];
        if ((byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7f)
            strbuf_format(&line, "\\x%02x", byte);
        else
            strbuf_add_char(&line, text.bytes[i]);
    }
    strbuf_add_char(&line, '\n');
    fputs(line.bytes, stderr);
}

void command_say_error(const struct error *error)
{
    if (error->hint)
        command_say("%s\n       %s", error->message, error->hint);
    else
        command_say("%s", error->message);
}
