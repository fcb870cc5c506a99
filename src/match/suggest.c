#include "match/suggest.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_COMPARED = 128, MOST_EDITS = 4 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool is_same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// The edit distance, with swaps of neighbours. Once it exceeds `limit`, any larger number will do.
static size_t count_edits(const char *a, const char *b, size_t limit)
{
    size_t a_length = strlen(a), b_length = strlen(b);
    if (a_length > b_length + limit || b_length > a_length + limit || b_length >= MAX_COMPARED)
        return SIZE_MAX;
    size_t rows[3][MAX_COMPARED];
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *before = rows[(i + 1) % 3];
        size_t best = row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] =
                least(least(row[j - 1], above[j]) + 1, above[j - 1] + !is_same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && is_same(a[i - 1], b[j - 2]) && is_same(a[i - 2], b[j - 1]))
                row[j] = least(row[j], before[j - 2] + 1);
            best = least(best, row[j]);
        }
        if (best > limit)
            return SIZE_MAX;
    }
    return rows[a_length % 3][b_length];
}

// A name that only lacks its scope is nearest, then a misspelt one, then one that holds it.
static size_t distance(const char *wanted, const char *name)
{
    size_t length = strlen(wanted), limit = least(1 + length / 4, MOST_EDITS);
    const char *inside = strcasestr(name, wanted);
    if (inside && inside > name && strchr(":.", inside[-1]) && !inside[length])
        return 0;
    size_t edits = count_edits(wanted, name, limit);
    if (edits <= limit)
        return edits;
    return inside && length > 2 ? MOST_EDITS + strlen(name) - length : SIZE_MAX;
}

void suggest_offer(struct suggestions *suggestions, const char *name, const char *shown)
{
    size_t far = distance(suggestions->wanted, name);
    if (far == SIZE_MAX)
        return;
    size_t at = 0;
    for (; at < MAX_SUGGESTIONS && suggestions->names[at] && suggestions->distances[at] <= far;
         at++)
        if (strcmp(suggestions->names[at], shown) == 0)
            return;
    if (at == MAX_SUGGESTIONS)
        return;
    free(suggestions->names[MAX_SUGGESTIONS - 1]);
    for (size_t i = MAX_SUGGESTIONS - 1; i > at; i--) {
        suggestions->names[i] = suggestions->names[i - 1];
        suggestions->distances[i] = suggestions->distances[i - 1];
    }
    suggestions->names[at] = xstrdup(shown);
    suggestions->distances[at] = far;
}

void suggest_print(const struct suggestions *suggestions, struct strbuf *text)
{
    for (size_t i = 0; i < MAX_SUGGESTIONS && suggestions->names[i]; i++) {
        bool is_last = i + 1 == MAX_SUGGESTIONS || !suggestions->names[i + 1];
        const char *joint = is_last ? " or " : ", ";
        strbuf_format(text, "%s%s%s", i ? joint : "; did you mean ", suggestions->names[i],
                      is_last ? "?" : "");
    }
}

void suggest_fini(struct suggestions *suggestions)
{
    for (size_t i = 0; i < MAX_SUGGESTIONS; i++)
        free(suggestions->names[i]);
}
