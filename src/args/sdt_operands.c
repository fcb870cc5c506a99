#include "args/sdt_operands.h"

#include "arch/operands.h"

#include <string.h>

enum { MAX_OPERANDS = 64 }; // sys/sdt.h has macros for 12

static const struct {
    const char *size, *type;
} types[] = {
    {"1@", "uint8_t"},       {"-1@", "int8_t"},        {"2@", "uint16_t"},
    {"-2@", "int16_t"},      {"4@", "uint32_t"},       {"-4@", "int32_t"},
    {"8@", "uint64_t"},      {"-8@", "int64_t"},       {"4f@", "float"},
    {"-4f@", "float"},       {"8f@", "double"},        {"-8f@", "double"},
    {"16f@", "long double"}, {"-16f@", "long double"}, {"16@", "unsigned __int128"},
    {"-16@", "__int128"},
};

static struct value parse_operand(struct arena *arena, struct image *image, const char *text)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strncmp(text, types[i].size, strlen(types[i].size)) == 0)
            return operands_parse(arena, image, text + strlen(types[i].size),
                                  type_builtin(types[i].type));
    // The oldest notes give no size, and mean a word.
    return operands_parse(arena, image, text, type_builtin("long"));
}

// A space within brackets, as in "[sp, 16]", does not end an operand.
static size_t operand_length(const char *text)
{
    bool is_inside = false;
    size_t length = 0;
    for (; text[length] && (is_inside || text[length] != ' '); length++)
        if (strchr("([])", text[length]))
            is_inside = text[length] == '(' || text[length] == '[';
    return length;
}

void sdt_operands_parse(struct arena *arena, struct image *image, const char *text,
                        struct sdt_operands *operands)
{
    if (strcmp(text, ":") == 0) // how some generators say "none"
        return;
    while (*(text += strspn(text, " ")) && operands->count < MAX_OPERANDS) {
        size_t length = operand_length(text);
        struct value value = parse_operand(arena, image, arena_strndup(arena, text, length));
        value.name = arena_format(arena, "arg%zu", operands->count);
        vec_push(operands, value);
        text += length;
    }
}
