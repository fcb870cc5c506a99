// Where a view's text goes. The view adds to `text`, and drains it after each whole line or record,
// so lines never mix with those of a traced program that shares the descriptor.
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

enum color { COLOR_NONE, COLOR_DIM, COLOR_BOLD, COLOR_NAME, COLOR_TEXT, COLOR_SLOW, COLOR_ALERT };

struct output {
    struct strbuf text;
    int fd; // -1 keeps the text for its owner
    bool owns_fd;
    const char *name; // for errors
    bool has_color;
    struct error *error; // of the first write that failed; later text is dropped
};

// Creates the file, or takes stdout for "-".
MUST_USE struct error *output_open(struct output *output, const char *path);

// Writes the text if there is much of it. Says whether the output still works.
bool output_drain(struct output *output);
// Writes all the text.
MUST_USE struct error *output_flush(struct output *output);

// Adds the escape sequence for `color` to `text`, if the output has colour.
void output_color(const struct output *output, struct strbuf *text, enum color color);

void output_fini(struct output *output);

#define scoped_output __attribute__((cleanup(output_fini))) struct output
