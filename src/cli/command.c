#include "cli/command.h"

#include "cli/messages.h"
#include "views/text.h"

#include <string.h>

void command_add_text(struct strbuf *out, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n\t"), kept = strspn(text + length, "\n\t");
        text_add_escaped(out, text, length, TEXT_PLAIN);
        strbuf_add_bytes(out, text + length, kept);
        text += length + kept;
    }
}

void command_say(const char *format, ...)
{
    scoped_strbuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vformat(&text, format, arguments);
    va_end(arguments);

    scoped_strbuf line = {0};
    strbuf_add(&line, "graft: ");
    command_add_text(&line, strbuf_text(&text));
    strbuf_add_char(&line, '\n');
    messages_write(line.bytes);
}

void command_say_sentence(const char *sentence)
{
    command_say("%s", sentence);
}

static void say_sentence(void *context, const char *sentence)
{
    (void)context;
    command_say("%s", sentence);
}

struct reporter *command_reporter(void)
{
    static struct reporter reporter = {.say = say_sentence};
    return &reporter;
}

void command_say_error(const struct error *error)
{
    if (error->hint)
        command_say("%s\n       %s", error->message, error->hint);
    else
        command_say("%s", error->message);
}
