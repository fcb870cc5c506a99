// Passes pointers of every kind. Each call's `want` is the name that its pointer should get.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

struct point {
    int x, y;
};

struct job {
    const char *name;
    void (*hooks[2])(void);
    void *data;
};

long table[8];
int hits = 3;
struct point origin = {1, 2};

static TRACED void on_done(void)
{
}

TRACED void see(const char *want, const void *pointer)
{
}
TRACED void flat(void *first, int number, void (*done)(void))
{
}
TRACED void follow(struct point *point, const struct point *fixed, int *count)
{
}
TRACED void *submit(const struct job *job)
{
    return job->data;
}

static void see_plain(void)
{
    static char counter[4];
    void *heap = malloc(16);
    see("on_done", on_done);
    see("&table", table);
    see("&table+16", &table[2]);
    see("&counter+3", &counter[3]);
    see("&_IO_2_1_stdout_", stdout);
    see("qsort", qsort);
    see("", heap);
    see("", &heap);
    see("", NULL);
    see("", "a literal has no symbol");
    for (int i = 0; i < 1000; i++)
        flat(i == 900 ? (void *)&hits : heap, i, i == 950 ? on_done : NULL);
    struct point local = {3, 4};
    follow(&origin, &local, &hits);
    submit(&(struct job){"job", {NULL, on_done}, &table[1]});
    free(heap);
}

static void *see_plugin(const char *path, const char *want, void **state)
{
    void *plugin = dlopen(path, RTLD_NOW);
    if (!plugin)
        abort();
    *state = dlsym(plugin, want + 1);
    see(want, *state);
    return plugin;
}

// The two plugins take one address in turn.
static void see_plugins(void)
{
    void *red, *tan;
    void *plugin = see_plugin("./red.so", "&red", &red);
    if (!fork()) {
        see("&red", red);
        dlclose(plugin);
        see_plugin("./tan.so", "&tan", &tan);
        if (!fork()) {
            see("&tan", tan);
            see("on_done", on_done);
        }
        wait(NULL);
        _exit(0);
    }
    wait(NULL);
    see("&red", red);
    dlclose(plugin);
    int gate[2];
    if (pipe(gate))
        abort();
    if (!fork()) { // it never has what its parent loads next
        if (read(gate[0], &(char){0}, 1) == 1)
            see("", red);
        _exit(0);
    }
    plugin = see_plugin("./tan.so", "&tan", &tan);
    if (write(gate[1], "", 1) != 1)
        abort();
    wait(NULL);
    dlclose(plugin);
    see("", tan);
    puts(red == tan ? "same address" : "two addresses");
}

static void see_in_children(int count)
{
    while (count--) {
        if (!fork()) {
            see("&table", table);
            _exit(0);
        }
        wait(NULL);
    }
}

int main(int argc, char **argv)
{
    if (strcmp(argv[1], "plain") == 0) {
        see_plain();
    } else if (strcmp(argv[1], "plugins") == 0) {
        see_plugins();
        fflush(stdout);
        execl(argv[0], argv[0], "children", "2", NULL);
    } else {
        see_in_children(atoi(argv[2]));
    }
    return 0;
}
