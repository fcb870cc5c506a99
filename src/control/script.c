#include "control/script.h"

#include "base/file.h"
#include "control/parse.h"
#include "plan/plan.h"

#include <string.h>
#include <unistd.h>

struct spot {
    unsigned line, column; // columns count characters
};

struct script_reader {
    const char *name;
    const char *at, *end;
    struct spot place;
};

// The words of one command, which may go on over several lines.
struct line {
    struct strings words;
    vec(struct spot) places;
    struct arena arena;
};

static void line_fini(struct line *line)
{
    vec_fini(&line->words);
    vec_fini(&line->places);
    arena_fini(&line->arena);
}

static struct error *blame(const struct script_reader *reader, struct spot place,
                           struct error *error)
{
    error->is_usage = true;
    if (!error->hint)
        error = error_hint(error, "a script's lines are those of 'graft enable-event --help'");
    return error_context(error, "%s:%u:%u", reader->name, place.line, place.column);
}

static bool has_next(const struct script_reader *reader, const char *text)
{
    return (size_t)(reader->end - reader->at) >= strlen(text) &&
           memcmp(reader->at, text, strlen(text)) == 0;
}

// Every kind of line end reads as one newline, and so does the end of the file.
static char peek(const struct script_reader *reader)
{
    return reader->at == reader->end || *reader->at == '\r' ? '\n' : *reader->at;
}

static char advance(struct script_reader *reader)
{
    char character = peek(reader);
    reader->at += has_next(reader, "\r\n") ? 2 : reader->at < reader->end;
    if (character == '\n')
        reader->place = (struct spot){reader->place.line + 1, 1};
    else if ((peek(reader) & 0xc0) != 0x80)
        reader->place.column++;
    return character;
}

// Blanks that nobody can see may follow the backslash.
static bool skip_continuation(struct script_reader *reader)
{
    struct script_reader ahead = *reader;
    if (advance(&ahead) != '\\')
        return false;
    while (peek(&ahead) == ' ' || peek(&ahead) == '\t')
        advance(&ahead);
    if (advance(&ahead) != '\n')
        return false;
    *reader = ahead;
    return true;
}

// Text from a web page has no-break spaces, and files that were joined have marks in the middle.
static size_t blank_bytes(const struct script_reader *reader)
{
    static const char *const blanks[] = {" ", "\t", "\f", "\v", "\xc2\xa0", "\xef\xbb\xbf"};
    for (size_t i = 0; i < COUNT_OF(blanks); i++)
        if (has_next(reader, blanks[i]))
            return strlen(blanks[i]);
    return 0;
}

static struct error *read_quoted(struct script_reader *reader, struct strbuf *word)
{
    struct spot start = reader->place;
    char quote = advance(reader);
    while (peek(reader) != quote) {
        if (quote == '"' && skip_continuation(reader))
            continue;
        if (reader->at == reader->end)
            return blame(reader, start,
                         error_hint(error_new("this quote is never closed"), "add a %c", quote));
        char character = advance(reader);
        if (quote == '"' && character == '\\' && strchr("\"\\$`", peek(reader)))
            character = advance(reader);
        strbuf_add_char(word, character);
    }
    advance(reader);
    return NULL;
}

static struct error *read_word(struct script_reader *reader, struct line *line)
{
    vec_push(&line->places, reader->place);
    if (has_next(reader, "\xe2\x80\x98") || has_next(reader, "\xe2\x80\x9c"))
        return blame(reader, reader->place,
                     error_hint(error_new("this is a typographic quote"), "write ' or \""));
    scoped_strbuf word = {0};
    while (peek(reader) != '\n' && !blank_bytes(reader)) {
        if (skip_continuation(reader))
            continue;
        if (peek(reader) == '\'' || peek(reader) == '"') {
            TRY(read_quoted(reader, &word));
            continue;
        }
        if (peek(reader) == '\\')
            advance(reader);
        strbuf_add_char(&word, advance(reader));
    }
    vec_push(&line->words, arena_strdup(&line->arena, strbuf_text(&word)));
    return NULL;
}

static struct error *read_line(struct script_reader *reader, struct line *line)
{
    const struct script_reader start = *reader;
    while (peek(reader) != '\n') {
        size_t blanks = blank_bytes(reader);
        if (blanks)
            while (blanks--)
                advance(reader);
        else if (peek(reader) == '#')
            while (peek(reader) != '\n')
                advance(reader);
        else if (!skip_continuation(reader))
            TRY(read_word(reader, line));
    }
    if (reader->at - start.at > SCRIPT_MAX_LINE_BYTES)
        return blame(reader, start.place,
                     error_hint(error_new("the line is longer than the limit of %d bytes",
                                          SCRIPT_MAX_LINE_BYTES),
                                "--functions-from takes a long list of functions"));
    advance(reader);
    return NULL;
}

static size_t find_word(const struct session_command *command, const char *text)
{
    for (size_t i = command->words.count; i-- > 1;) {
        const char *word = command->words.items[i];
        if (strlen(word) >= strlen(text) && strcmp(word + strlen(word) - strlen(text), text) == 0)
            return i;
    }
    return 0;
}

static struct error *try_request(struct request *request)
{
    scoped(plan) plan = NULL;
    struct error *error = plan_new(request, &plan);
    if (plan)
        plan_free(take(plan));
    request_fini(request);
    return error;
}

static struct error *try_each(const struct session_command *command, const struct strings *texts,
                              size_t list_offset, size_t *culprit)
{
    vec_each (text, texts) {
        struct request alone = {.has_no_default = true};
        request_push(&alone, (struct strings *)((char *)&alone.common + list_offset), *text);
        *culprit = find_word(command, *text);
        TRY(try_request(&alone));
    }
    return NULL;
}

static struct error *try_settings(const struct session_command *command,
                                  const struct probe_settings *settings, size_t *culprit)
{
    TRY(try_each(command, &settings->fields, offsetof(struct probe_settings, fields), culprit));
    TRY(try_each(command, &settings->return_fields, offsetof(struct probe_settings, return_fields),
                 culprit));
    TRY(try_each(command, &settings->contexts, offsetof(struct probe_settings, contexts), culprit));
    return try_each(command, &settings->filters, offsetof(struct probe_settings, filters), culprit);
}

// A plan would find these mistakes too, but could not say where they were typed.
static struct error *try_values(const struct session_command *command, size_t *culprit)
{
    TRY(try_settings(command, &command->request.common, culprit));
    vec_each (selector, &command->request.selectors) {
        TRY(try_settings(command, &selector->settings, culprit));
        struct request alone = {0};
        request_add(&alone, selector->kind, selector->text);
        *culprit = find_word(command, selector->text);
        TRY(try_request(&alone));
        if (selector->until || selector->keys.count) {
            struct selector *span = request_add(&alone, selector->kind, selector->text);
            span->until = selector->until;
            request_push_missing(&alone, &span->keys, &selector->keys);
            *culprit = find_word(command, selector->until ?: selector->keys.items[0]);
            TRY(try_request(&alone));
        }
    }
    // Without -e a context may be one of LTTng's own.
    return command->events.count ? try_each(command, &command->contexts,
                                            offsetof(struct probe_settings, contexts), culprit)
                                 : NULL;
}

static struct error *parse_line(const struct strings *words, struct session_command *command,
                                size_t *culprit)
{
    TRY(parse_command_and_blame(words, NULL, command, culprit));
    if (command->verb == COMMAND_SNAPSHOT || command->verb == COMMAND_STATUS ||
        command->verb == COMMAND_RUN)
        return error_hint(error_new("a script cannot hold '%s'", words->items[0]),
                          "it says what to trace; type that command by itself");
    if (command->script) {
        *culprit = find_word(command, command->script);
        return error_new("a script cannot name another script");
    }
    return try_values(command, culprit);
}

static struct error *add_command(const struct script_reader *reader, const struct line *line,
                                 struct session_commands *commands)
{
    const char *first = basename(line->words.items[0]);
    size_t skipped =
        line->words.count > 1 && (strcmp(first, "graft") == 0 || strcmp(first, "lttng") == 0);
    struct strings words = {.items = line->words.items + skipped,
                            .count = line->words.count - skipped};
    vec_push(commands, (struct session_command){0});
    struct session_command *command = vec_last(commands);
    size_t culprit = 0;
    struct error *error = parse_line(&words, command, &culprit);
    if (error)
        return blame(reader, line->places.items[skipped + culprit], error);
    for (const struct spot *place = line->places.items + skipped; place <= vec_last(&line->places);
         place++)
        vec_push(&command->origins, arena_format(&command->arena, "%s:%u:%u", reader->name,
                                                 place->line, place->column));
    return NULL;
}

static struct error *check_text(struct script_reader reader)
{
    if (has_next(&reader, "\xff\xfe") || has_next(&reader, "\xfe\xff"))
        return blame(
            &reader, reader.place,
            error_hint(error_new("the script is in UTF-16 or UTF-32"), "save it as UTF-8"));
    for (; reader.at < reader.end; advance(&reader))
        if (!*reader.at)
            return blame(&reader, reader.place,
                         error_hint(error_new("a script cannot hold a NUL byte"),
                                    "save it as text, in UTF-8"));
    return NULL;
}

struct error *script_read(const char *path, struct session_commands *commands)
{
    bool is_stdin = strcmp(path, "-") == 0;
    scoped_strbuf text = {0};
    TRY(is_stdin ? file_read_fd(STDIN_FILENO, "stdin", SCRIPT_MAX_BYTES, &text)
                 : file_read(path, SCRIPT_MAX_BYTES, &text),
        "--script");
    struct script_reader reader = {
        is_stdin ? "stdin" : path, strbuf_text(&text), strbuf_text(&text) + text.length, {1, 1}};
    reader.at += has_next(&reader, "\xef\xbb\xbf") ? 3 : 0;
    TRY(check_text(reader));
    size_t before = commands->count;
    while (reader.at < reader.end) {
        __attribute__((cleanup(line_fini))) struct line line = {0};
        TRY(read_line(&reader, &line));
        if (line.words.count)
            TRY(add_command(&reader, &line, commands));
    }
    if (commands->count == before)
        return blame(&reader, (struct spot){1, 1}, error_new("the script holds no command"));
    return NULL;
}
