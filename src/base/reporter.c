#include "base/reporter.h"

#include "base/strbuf.h"

#include <string.h>

void reporter_fini(struct reporter *reporter)
{
    map_fini(&reporter->said);
}

void reporter_say(struct reporter *reporter, const char *format, ...)
{
    scoped_strbuf sentence = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vformat(&sentence, format, arguments);
    va_end(arguments);
    reporter->say(reporter->context, strbuf_text(&sentence));
}

void reporter_say_once(struct reporter *reporter, const char *sentence)
{
    if (map_get_text(&reporter->said, sentence))
        return;
    map_put_text(&reporter->said, sentence, reporter);
    reporter->say(reporter->context, sentence);
}

char *reporter_word_error(const struct error *error)
{
    if (!error->hint)
        return xstrdup(error->message);
    // A message of several lines ends with a mark under the text.
    const char *joint = strchr(error->message, '\n') ? "\n       " : "; ";
    return xformat("%s%s%s", error->message, joint, error->hint);
}

void reporter_warn(struct reporter *reporter, struct error *error)
{
    scoped_free char *sentence = error ? reporter_word_error(error) : NULL;
    if (sentence)
        reporter->say(reporter->context, sentence);
    error_free(error);
}

void reporter_warn_once(struct reporter *reporter, struct error *error)
{
    scoped_free char *sentence = error ? reporter_word_error(error) : NULL;
    if (sentence)
        reporter_say_once(reporter, sentence);
    error_free(error);
}
