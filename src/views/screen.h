// A whole terminal, through ncurses, as lines of text that is already safe to print.
#pragma once

#include "base/error.h"

enum screen_key {
    SCREEN_NO_KEY = -1,
    SCREEN_UP = -2,
    SCREEN_DOWN = -3,
    SCREEN_LEFT = -4,
    SCREEN_RIGHT = -5,
    SCREEN_PAGE_UP = -6,
    SCREEN_PAGE_DOWN = -7,
    SCREEN_RESIZED = -8,
};

enum screen_style { SCREEN_PLAIN, SCREEN_BOLD, SCREEN_CHOSEN, SCREEN_DIM };

struct screen;

// NULL if the terminal's type is not known, or it cannot place its cursor.
struct screen *screen_new(int fd);
// Gives the terminal back as it was.
void screen_free(struct screen *screen);

// A character or an `enum screen_key`. It never waits.
int screen_key(struct screen *screen);

struct screen_size {
    int lines, columns;
};

// Starts a picture. Draw its lines from the top down.
struct screen_size screen_begin(struct screen *screen);
// Draws `text` up to its first newline, and returns what follows that.
const char *screen_line(struct screen *screen, int line, const char *text, enum screen_style style);
void screen_end(struct screen *screen);
