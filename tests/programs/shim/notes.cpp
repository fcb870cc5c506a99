// With LIBRARY, a library that passes half-made objects to its own functions. Else its user.
#include "notes.h"

#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <new>
#include <pthread.h>
#include <thread>

using namespace notes;

#ifdef LIBRARY

static const char *const wild = reinterpret_cast<const char *>(8);

static void spoil(Note *note)
{
    *static_cast<const char *volatile *>(&note->text) = wild;
}

Note::Note(const char *words, Step while_unfinished)
{
    spoil(this);
    spare[0] = 0;
    if (while_unfinished)
        while_unfinished(this);
    text = words;
}

Note::Note(Step while_unfinished)
{
    spoil(this);
    spare[0] = 0;
    while_unfinished(this);
    touch();
}

inline Note::Note(long step)
{
    spoil(this);
    spare[0] = 0;
    look(static_cast<int>(step), this);
    text = "inlined";
}

Note::Note(int step)
{
    spoil(this);
    spare[0] = 0;
    look(step, this);
    text = "inside";
}

Note::~Note()
{
    spoil(this);
    if (spare[0] == 1234)
        look(90, this);
}

void Note::touch()
{
    text = "touched";
}

Tagged::Tagged() : Note("base", nullptr)
{
    spoil(this);
    look(20, this);
    text = "tagged";
}

Tagged::~Tagged()
{
    spoil(this);
    look(22, this);
}

Folder::Folder(const Note &finished)
    : first((spoil(&last), look(30, &last), read(31, finished), "first"), nullptr),
      last("last", [](Note *note) { look(32, note); })
{
}

int notes::look(int step, [[maybe_unused]] const Note *note)
{
    return step;
}

int notes::read(int step, [[maybe_unused]] const Note &note)
{
    return step;
}

void notes::make_inside()
{
    Note note(70);
    look(71, &note);
    Note inlined(72L);
    look(73, &inlined);
}

const char *notes::prefix(const Note *note, Step meanwhile)
{
    static const char *text = (meanwhile ? meanwhile(const_cast<Note *>(note)) : void(), "");
    return text;
}

void notes::set_up(const Note *note)
{
    static std::once_flag once;
    std::call_once(once, [note] { note &&look(62, note); });
}

#else

static Note *other;
static jmp_buf way_out;
alignas(Note) static char room[sizeof(Note)];

// Far down the stack, where nothing overwrites what the call leaves behind.
static __attribute__((noinline)) void abandon(Step leave)
{
    volatile char distance[50000];
    distance[0] = 0;
    new (room) Note("never", leave);
    distance[1] = distance[0];
}

// As a constructor that is inlined into the program would.
static Note *refill(const char *text)
{
    memcpy(room, &text, sizeof text);
    return reinterpret_cast<Note *>(room);
}

static void objects()
{
    Note whole("whole", [](Note *note) { look(10, note), read(11, *note); });
    look(12, other = &whole);
    {
        Tagged tagged;
        look(21, &tagged);
    }
    Folder folder(whole);
    look(33, &folder.last);
    Note outer("outer", [](Note *note) {
        Note inner("inner", nullptr);
        look(40, &inner), look(41, note), look(42, other);
        std::thread([note] { look(43, note), look(44, other); }).join();
    });
    Note tail([](Note *) {});
    look(45, &tail);
    whole.spare[0] = 1234;
}

static void exits()
{
    try {
        abandon([](Note *) { throw 1; });
    } catch (int) {
        std::thread([] { look(50, refill("thrown")); }).join();
    }
    if (!setjmp(way_out))
        new (room) Note("never", [](Note *) { longjmp(way_out, 1); });
    look(51, refill("jumped"));
    std::thread([] { abandon([](Note *) { pthread_exit(nullptr); }); }).join();
    look(52, refill("exited"));
}

static void statics()
{
    Note note("whole", nullptr);
    try {
        prefix(&note, [](Note *) { throw 1; });
    } catch (int) {
    }
    prefix(&note, [](Note *finished) {
        look(60, finished);
        std::thread([finished] { look(61, finished); }).join();
    });
    set_up(&note);
    look(63, &note);
}

static void descend(Note *note)
{
    static int depth;
    if (++depth == 6000)
        look(80, note);
    else
        Note deeper("deep", descend);
}

int main(int, char **argv)
{
    if (!strcmp(argv[1], "objects")) {
        objects();
    } else if (!strcmp(argv[1], "exits")) {
        exits();
    } else if (!strcmp(argv[1], "statics")) {
        statics();
    } else if (!strcmp(argv[1], "inside")) {
        make_inside();
    } else {
        Note top("top", descend);
        look(81, &top);
    }
    puts("finished");
}

#endif
