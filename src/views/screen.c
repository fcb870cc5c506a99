#include "views/screen.h"

#include <curses.h>
#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

struct screen {
    SCREEN *curses;
    FILE *terminal;
};

struct screen *screen_new(int fd)
{
    setlocale(LC_CTYPE, "");
    struct screen *screen = xcalloc(1, sizeof *screen);
    scoped_fd own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    screen->terminal = fdopen(own_fd, "r+");
    if (screen->terminal) {
        take_fd(&own_fd);
        screen->curses = newterm(NULL, screen->terminal, screen->terminal);
    }
    if (!screen->curses || !tigetstr("cup")) {
        screen_free(screen);
        return NULL;
    }
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(20); // the session stands still meanwhile
    return screen;
}

void screen_free(struct screen *screen)
{
    if (screen->curses) {
        endwin();
        delscreen(screen->curses);
    }
    if (screen->terminal)
        fclose(screen->terminal);
    free(screen);
}

int screen_key(struct screen *screen)
{
    static const int keys[][2] = {
        {KEY_UP, SCREEN_UP},          {KEY_DOWN, SCREEN_DOWN},     {KEY_LEFT, SCREEN_LEFT},
        {KEY_RIGHT, SCREEN_RIGHT},    {KEY_PPAGE, SCREEN_PAGE_UP}, {KEY_NPAGE, SCREEN_PAGE_DOWN},
        {KEY_RESIZE, SCREEN_RESIZED}, {ERR, SCREEN_NO_KEY},
    };
    // The session may keep SIGWINCH from ncurses.
    struct winsize size;
    if (ioctl(fileno(screen->terminal), TIOCGWINSZ, &size) == 0 &&
        is_term_resized(size.ws_row, size.ws_col))
        resizeterm(size.ws_row, size.ws_col);
    int key = getch();
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] == key)
            return keys[i][1];
    return key;
}

struct screen_size screen_begin(struct screen *screen)
{
    (void)screen;
    erase();
    return (struct screen_size){LINES, COLS};
}

const char *screen_line(struct screen *screen, int line, const char *text, enum screen_style style)
{
    static const attr_t attributes[] = {[SCREEN_PLAIN] = A_NORMAL,
                                        [SCREEN_BOLD] = A_BOLD,
                                        [SCREEN_CHOSEN] = A_REVERSE,
                                        [SCREEN_DIM] = A_DIM};
    (void)screen;
    size_t length = strcspn(text, "\n");
    // Inserting, unlike adding, drops what passes the right edge instead of wrapping it.
    if (length && move(line, 0) == OK) {
        insnstr(text, (int)length);
        chgat(-1, attributes[style], 0, NULL);
    }
    return text + length + (text[length] != '\0');
}

void screen_end(struct screen *screen)
{
    (void)screen;
    refresh();
}
