#pragma once

#include <cstddef>

namespace notes
{
struct Note;
typedef void (*Step)(Note *note);

// `text` is wild unless the note is whole.
struct Note {
    const char *text;
    long spare[3];

    Note(const char *text, Step while_unfinished);
    explicit Note(Step while_unfinished); // ends in a tail call
    __attribute__((visibility("hidden"), noinline)) explicit Note(int step);
    __attribute__((always_inline)) inline explicit Note(long step);
    ~Note();
    void touch();
};

struct Tagged : Note {
    Tagged();
    ~Tagged();
};

struct Folder {
    char padding[5000];
    Note first, last;

    explicit Folder(const Note &finished);
};

int look(int step, const Note *note);
int read(int step, const Note &note);
void make_inside();
// Each initialises something on its first call, and passes `note` on meanwhile.
const char *prefix(const Note *note = nullptr, Step meanwhile = nullptr);
void set_up(const Note *note = nullptr);
} // namespace notes
