// Changes its own code as its input says, one command a line, and echoes each when it is done.
// It aborts if a function returns the wrong value.
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, RX = PROT_READ | PROT_EXEC, RWX = RX | PROT_WRITE };
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), abort()))

int patched(int), neighbour(int), forwarder(int), straddler(int), tiny(int), shared_tail(int),
    intruder(int);
extern char __executable_start[], _init[], etext[], end[];

static volatile int is_patched, is_racing;
static char *saved;

static char *page_of(const void *address)
{
    return (char *)((uintptr_t)address & -(uintptr_t)PAGE);
}

static void call_all(void)
{
    CHECK(patched(10) == (is_patched ? 77 : 11) || is_racing);
    CHECK(forwarder(10) == (is_patched ? 77 : 11) || is_racing);
    CHECK(neighbour(10) == 12 && straddler(10) == 13 && tiny(10) == 14);
    CHECK(shared_tail(10) == 15 && intruder(10) == 16);
}

static void *race(void *unused)
{
    while (is_racing) {
        int value = patched(10);
        CHECK(value == 11 || value == 77);
        CHECK(straddler(10) == 13 && tiny(10) == 14 && intruder(10) == 16);
    }
    return unused;
}

static const uint8_t replacement[] = {0x66, 0x90, 0xb8, 77, 0, 0, 0, 0xc3};

// As XRay does: the tail behind the sled's jump, and then the jump. The function works in between.
static void patch(void)
{
    CHECK(!mprotect(page_of(patched), PAGE, RWX));
    memcpy((char *)patched + 2, replacement + 2, sizeof replacement - 2);
    CHECK(patched(10) == (is_patched ? 77 : 11));
    *(volatile uint16_t *)patched = 0x9066;
    CHECK(!mprotect(page_of(patched), PAGE, RX));
    is_patched = 1;
}

static void unpatch(void)
{
    CHECK(!mprotect(page_of(patched), PAGE, RWX));
    *(volatile uint16_t *)patched = 0x09eb;
    CHECK(!mprotect(page_of(patched), PAGE, RX));
    is_patched = 0;
}

static void poke(const void *place, const void *bytes, size_t size)
{
    int fd = open("/proc/self/mem", O_RDWR);
    CHECK(pwrite(fd, bytes, size, (off_t)place) == (ssize_t)size);
    close(fd);
}

static char *copy_of(const char *start, size_t size)
{
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memcpy(copy, start, size);
}

static void install(char *copy, char *start, size_t size, int protection)
{
    CHECK(!mprotect(copy, size, protection));
    CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
}

static void move_to_file(char *start, size_t size, int sharing)
{
    int fd = memfd_create("text", 0);
    CHECK(write(fd, start, size) == (ssize_t)size);
    CHECK(mmap(start, size, RX, sharing | MAP_FIXED, fd, 0) == start);
    close(fd);
}

// Maps the page from the file: in its place or, without MAP_FIXED, elsewhere.
static void reload(char *page, int flags)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    CHECK(mmap(page, PAGE, RX, MAP_PRIVATE | flags, fd, page - __executable_start) != MAP_FAILED);
    close(fd);
}

static void unmap_vdso(int moves)
{
    char line[512];
    size_t from = 0, to = 0;
    for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
        if (strstr(line, "[vdso]"))
            sscanf(line, "%zx-%zx", &from, &to);
    if (moves)
        CHECK(mremap((void *)from, to - from, to - from, MREMAP_MAYMOVE | MREMAP_FIXED,
                     copy_of((char *)from, to - from)) != MAP_FAILED);
    else
        CHECK(!munmap((void *)from, to - from));
}

static char *page_named(const char *name)
{
    return !strcmp(name, "head")       ? page_of(straddler)
           : !strcmp(name, "tail")     ? page_of(straddler) + PAGE
           : !strcmp(name, "island")   ? page_of(tiny) + PAGE
           : !strcmp(name, "intruder") ? page_of(intruder)
                                       : page_of(patched);
}

static void obey(const char *verb, const char *noun)
{
    static pthread_t racer;
    char *text = page_of(_init);
    size_t text_size = (size_t)(page_of(etext + PAGE - 1) - text);
#define IS(word) (!strcmp(verb, word))
    if (IS("call")) {
        call_all();
    } else if (IS("patch")) {
        patch();
    } else if (IS("unpatch")) {
        unpatch();
    } else if (IS("unprotect")) {
        CHECK(!mprotect(page_named(noun), PAGE, RWX));
    } else if (IS("poke")) {
        saved = copy_of((char *)patched, sizeof replacement);
        poke(patched, replacement, sizeof replacement);
        is_patched = 1;
    } else if (IS("unpoke")) {
        poke(patched, saved, sizeof replacement);
        is_patched = 0;
    } else if (IS("discard")) {
        CHECK(!madvise(page_named(noun), PAGE, MADV_DONTNEED));
    } else if (IS("reload") || IS("view")) {
        reload(page_named(noun), IS("view") ? 0 : MAP_FIXED);
    } else if (IS("anonymous")) {
        install(copy_of(text, text_size), text, text_size, RX);
    } else if (IS("part")) {
        install(copy_of(page_named("tail"), PAGE), page_named("tail"), PAGE, RX);
    } else if (IS("everything")) {
        size_t size = (size_t)(page_of(end + PAGE - 1) - __executable_start);
        char *copy = copy_of(__executable_start, size);
        install(copy, __executable_start, size, RWX);
    } else if (IS("memfd") || IS("shared")) {
        move_to_file(text, text_size, IS("memfd") ? MAP_PRIVATE : MAP_SHARED);
    } else if (IS("vdso")) {
        unmap_vdso(!strcmp(noun, "move"));
    } else if (IS("race")) {
        is_racing = 1;
        pthread_create(&racer, NULL, race, NULL);
    } else if (IS("rest")) {
        is_racing = 0;
        pthread_join(racer, NULL);
    } else if (IS("fork")) {
        pid_t child = fork();
        if (!child) {
            obey(noun, "");
            _exit(0);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && !status);
        printf("child %d\n", child);
    } else {
        CHECK(IS("exec") && execl("/bin/true", "true", NULL));
    }
}

int main(void)
{
    setlinebuf(stdout);
    printf("at %d %zu\n", getpid(), (size_t)__executable_start);
    char line[100];
    for (int count = 1; fgets(line, sizeof line, stdin); count++) {
        char verb[100] = "", noun[100] = "";
        sscanf(line, "%s %s", verb, noun);
        obey(verb, noun);
        printf("done %d\n", count);
    }
}
