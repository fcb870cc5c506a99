// Calls libraries in each way that there is. Build it with -fno-builtin.
#include <dlfcn.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

int lib_outer(int number), lib_forward(int number), lib_versioned_old(int number);
int lib_apply(int (*function)(const char *), const char *text), (*lib_choose(void))(int);
long lib_depth(void), lib_versioned(const char *text);
void *lib_allocate(size_t size);
__asm__(".symver lib_versioned_old, lib_versioned@V1");

static char buffer[16];
static long sum;

// These end in a tail call, and the library calls the second.
__attribute__((noinline)) static size_t measure(const char *text)
{
    return strlen(text);
}

static int parse(const char *text)
{
    return strcmp(text, "same");
}

__attribute__((noinline)) static int call_with(int (*volatile function)(int), int number)
{
    return function(number);
}

static void call_by_name(void)
{
    sum += (long)measure("four");
    memcpy(buffer, "copied", 7);
    memmove(buffer + 1, buffer, 7);
    sum += open64("/nonexistent", O_RDONLY);
    sum += open("/nonexistent", O_WRONLY);
    free(realloc(NULL, 33));
    free(strdup("twin"));
    free(lib_allocate(55));
    free(malloc(44));
    sum += lib_outer(1);
    sum += lib_forward(2);
    sum += lib_apply(parse, "same");
    sum += lib_versioned("abc");
    sum += lib_versioned_old(5);
    sum += lib_depth();
    struct timeval now;
    sum += gettimeofday(&now, NULL);
    sum += time(NULL) > 0;
}

static void call_by_pointer(void)
{
    int (*volatile taken)(const char *) = atoi;
    sum += taken("12");
    char *(*volatile find)(const char *, int) = index; // another name for strchr()
    sum += *find("ab", 'b');
    sum += lib_apply(taken, "34");
    sum += call_with(lib_choose(), 3);
    void *plugin = dlopen("./plugin.so", RTLD_NOW | RTLD_DEEPBIND);
    int (*found)(int) = (int (*)(int))dlsym(plugin, "lib_forward");
    sum += found(4);
    dlclose(plugin);
}

static void leave_oddly(void)
{
    static jmp_buf place;
    if (!_setjmp(place))
        _longjmp(place, 1);
}

// With an argument, it does all that again for each byte of its input.
int main(int count, char **words)
{
    do {
        call_by_name();
        call_by_pointer();
        leave_oddly();
        dprintf(1, "sum %ld\n", sum);
    } while (count > 1 && words[1] && read(0, buffer, 1) == 1);
    return 0;
}
