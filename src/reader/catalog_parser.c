#include "reader/catalog_parser.h"

#include <stdlib.h>
#include <string.h>

char *catalog_next_word(struct catalog_parser *parser)
{
    static char none[1];
    parser->is_bad |= !parser->rest;
    return parser->rest ? strsep(&parser->rest, " ") : none;
}

uint64_t catalog_next_number(struct catalog_parser *parser, uint64_t most)
{
    char *word = catalog_next_word(parser), *end;
    uint64_t number = strtoull(word, &end, 0);
    parser->is_bad |= end == word || *end || number > most;
    return parser->is_bad ? 0 : number;
}

uint32_t catalog_next_u32(struct catalog_parser *parser)
{
    return (uint32_t)catalog_next_number(parser, UINT32_MAX);
}

uint32_t catalog_checked_count(struct catalog_parser *parser, uint32_t count)
{
    parser->is_bad |= count > (parser->rest ? strlen(parser->rest) : 0);
    return parser->is_bad ? 0 : count;
}

unsigned catalog_next_choice(struct catalog_parser *parser, const char *const *words)
{
    const char *word = catalog_next_word(parser);
    for (unsigned i = 0; words[i]; i++)
        if (strcmp(word, words[i]) == 0)
            return i;
    parser->is_bad = true;
    return 0;
}

const char *catalog_next_text_or_null(struct catalog_parser *parser)
{
    const char *word = catalog_next_word(parser);
    if (*word != '=') {
        parser->is_bad |= strcmp(word, "-") != 0;
        return NULL;
    }
    char *text = arena_strdup(&parser->registry->arena, ++word), *end = text;
    for (; *word; word++) {
        if (*word == '%' && word[1] && word[2]) {
            *end++ = (char)strtol((char[]){word[1], word[2], 0}, NULL, 16);
            word += 2;
        } else {
            *end++ = *word;
        }
    }
    *end = '\0';
    return text;
}

const char *catalog_next_text(struct catalog_parser *parser)
{
    const char *text = catalog_next_text_or_null(parser);
    return text ? text : "";
}
