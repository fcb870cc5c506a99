#include "control/options.h"

#include "base/strbuf.h"
#include "control/habits.h"
#include "match/suggest.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

struct found {
    const struct option_row *row;
    char *settings;
};

static struct found find(const struct option_use *uses, char *settings, const char *name,
                         size_t length, bool is_letter)
{
    for (const struct option_use *use = uses; use->group; use++)
        for (const struct option_row *row = use->group->rows; row->name; row++)
            if (is_letter ? row->letter == *name
                          : strlen(row->name) == length && strncmp(row->name, name, length) == 0)
                return (struct found){row, settings + use->offset};
    return (struct found){0};
}

static bool needs_value(const struct option_row *row)
{
    return row->value_name && (row->value_name[0] != '[' || strchr(row->value_name, ']')[1]);
}

// Takes the value from the next argument, if the option needs one and has none attached.
static struct error *apply(struct found option, const char *value, char *const **cursor)
{
    const struct option_row *row = option.row;
    if (value && !row->value_name)
        return error_usage("--%s takes no value", row->name);
    if (!value && needs_value(row)) {
        if (!(*cursor)[1])
            return error_usage("--%s needs a value: %s", row->name, row->value_name);
        value = *++*cursor;
    }
    // An optional value is attached to its option, unless it is a list of numbers.
    const char *next = (*cursor)[1];
    if (!value && row->value_name && strchr(row->value_name, ',') && next && *next &&
        !next[strspn(next, "0123456789,")])
        value = *++*cursor;
    if (row->apply)
        TRY(row->apply(option.settings, value), "--%s", row->name);
    else if (row->value_name)
        *(const char **)(option.settings + row->offset) = value ? value : "";
    else
        *(bool *)(option.settings + row->offset) = true;
    return NULL;
}

static struct error *refuse_unknown(const struct option_use *uses, const char *dashes,
                                    const char *name, size_t length)
{
    scoped_free char *word = xformat("%s%.*s", dashes, (int)length, name);
    const char *advice = habits_advise_on_option(word);
    if (advice)
        return error_hint(error_usage("unknown option %s", word), "%s", advice);
    scoped_suggestions suggestions = {.wanted = word + strlen(dashes)};
    for (const struct option_use *use = uses; length > 1 && use->group; use++) {
        for (const struct option_row *row = use->group->rows; row->name; row++) {
            scoped_free char *shown = xformat("--%s", row->name);
            suggest_offer(&suggestions, row->name, shown);
        }
    }
    scoped_strbuf guess = {0};
    suggest_print(&suggestions, &guess);
    return error_usage("unknown option %s%s", word, strbuf_text(&guess));
}

static struct error *parse_long(const struct option_use *uses, void *settings, char *const **cursor)
{
    const char *name = **cursor + 2;
    size_t length = strcspn(name, "=");
    struct found option = find(uses, settings, name, length, false);
    if (!option.row)
        return refuse_unknown(uses, "--", name, length);
    return apply(option, name[length] ? name + length + 1 : NULL, cursor);
}

static struct error *parse_letters(const struct option_use *uses, void *settings,
                                   char *const **cursor)
{
    for (const char *letter = **cursor + 1; *letter; letter++) {
        struct found option = find(uses, settings, letter, 1, true);
        if (!option.row)
            return refuse_unknown(uses, "-", letter, 1);
        if (option.row->value_name)
            return apply(option, letter[1] ? letter + 1 : NULL, cursor);
        TRY(apply(option, NULL, cursor));
    }
    return NULL;
}

// A word after a bare --histogram may be meant as its field, and must not be run as a command.
static struct error *check_command(const struct option_use *uses, void *settings,
                                   const char *before, const char *word)
{
    const struct option_row *row =
        strncmp(before, "--", 2) ? NULL
                                 : find(uses, settings, before + 2, strlen(before + 2), false).row;
    if (!row || !row->value_name || strcmp(row->value_name, "[FIELD]") != 0 || strchr(word, '/'))
        return NULL;
    return error_hint(error_usage("'%s' after %s could be a field or a command", word, before),
                      "write %s=%s for a field, or put -- before a command", before, word);
}

struct error *options_parse(const struct option_use *uses, char *const *arguments,
                            bool stops_at_operand, void *settings, struct operands *operands)
{
    char *const *cursor = arguments;
    operands->arguments = arguments;
    for (; *cursor; cursor++) {
        const char *word = *cursor;
        operands->current = (size_t)(cursor - arguments);
        if (strcmp(word, "--") == 0) {
            cursor++;
            break;
        }
        if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            operands->wants_help = true;
            return NULL;
        }
        if (stops_at_operand && word[0] != '-' && cursor != arguments)
            TRY(check_command(uses, settings, cursor[-1], word));
        if (word[0] == '-' && word[1] == '-')
            TRY(parse_long(uses, settings, &cursor));
        else if (word[0] == '-' && word[1])
            TRY(parse_letters(uses, settings, &cursor));
        else if (stops_at_operand)
            break;
        else
            vec_push(&operands->words, word);
    }
    operands->before_dashes = operands->words.count;
    for (; *cursor; cursor++)
        vec_push(&operands->words, *cursor);
    return NULL;
}

static bool is_among(const struct option_row *row, const char *const *names)
{
    for (const char *const *name = names; name && *name; name++)
        if (strcmp(*name, row->name) == 0)
            return true;
    return false;
}

void options_print_help(const struct option_use *uses, const char *const *unlisted, FILE *out)
{
    enum { COLUMN = 30 };
    for (const struct option_use *use = uses; use->group; use++) {
        fprintf(out, "\n%s:\n", use->group->title);
        for (const struct option_row *row = use->group->rows; row->name; row++) {
            if (is_among(row, unlisted))
                continue;
            scoped_strbuf form = {0};
            if (row->letter)
                strbuf_format(&form, "  -%c, --%s", row->letter, row->name);
            else
                strbuf_format(&form, "      --%s", row->name);
            if (needs_value(row))
                strbuf_format(&form, " %s", row->value_name);
            else if (row->value_name)
                strbuf_format(&form, "[=%s", row->value_name + 1);
            if (form.length >= COLUMN)
                fprintf(out, "%s\n%*s %s\n", form.bytes, COLUMN, "", row->help);
            else
                fprintf(out, "%-*s %s\n", COLUMN, form.bytes, row->help);
        }
    }
}

struct option_unit {
    const char *name;
    double scale;
};

static bool parse_scaled(const char *text, const struct option_unit *units, uint64_t *result)
{
    size_t digits = strspn(text, "0123456789.");
    char *end;
    double number = strtod(text, &end);
    if (!digits || end != text + digits)
        return false;
    end += strspn(end, " ");
    for (const struct option_unit *unit = units; unit->name; unit++) {
        if ((strcasecmp(end, unit->name) == 0 || (number == 0 && !*end)) &&
            number * unit->scale < (double)INT64_MAX) {
            *result = (uint64_t)(number * unit->scale);
            return true;
        }
    }
    return false;
}

struct error *options_duration(const char *text, uint64_t *duration_ns)
{
    static const struct option_unit units[] = {{"ns", 1},     {"us", 1e3},  {"µs", 1e3},
                                               {"ms", 1e6},   {"s", 1e9},   {"m", 6e10},
                                               {"min", 6e10}, {"h", 36e11}, {0}};
    if (parse_scaled(text, units, duration_ns))
        return NULL;
    return error_hint(error_usage("'%s' is not a duration", text),
                      "give a number and a unit (ns, us, ms, s, m or h), such as 1.5ms");
}

struct error *options_size(const char *text, uint64_t *bytes)
{
    static const struct option_unit units[] = {{"", 1},
                                               {"k", 1 << 10},
                                               {"kb", 1 << 10},
                                               {"kib", 1 << 10},
                                               {"m", 1 << 20},
                                               {"mb", 1 << 20},
                                               {"mib", 1 << 20},
                                               {"g", 1 << 30},
                                               {"gb", 1 << 30},
                                               {"gib", 1 << 30},
                                               {0}};
    if (parse_scaled(text, units, bytes))
        return NULL;
    return error_hint(error_usage("'%s' is not a size", text), "give bytes, or a size such as 64k");
}

struct error *options_number(const char *text, uint64_t least, uint64_t most, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || *number < least || *number > most)
        return error_usage("'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text, least,
                           most);
    return NULL;
}
