// Uses plain.c in the way that its first argument names.
#include "../../cases/case.h"
#include "../../cases/seccomp.h"
#include "plain.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

enum { MANY = 100000 };
static char **arguments;

static void add_times(long count)
{
    for (long i = 0; i < count; i++)
        CHECK(add(i, 1) == i + 1);
}

static void signatures(void)
{
    CHECK(measure(strdup("on the heap")) == 11);
    CHECK(sum(9, 1., 2., 3., 4., 5., 6., 7., 8., 9.) == 45);
    CHECK(halve(3) == 1.5L);
    CHECK(spill(1, 2, 3, 4, 5, 6, 7, (struct wide){{0, 0, 0, 8}}) == 36);
    CHECK(flip((struct point){1, 2}).x == 2);
    CHECK(norm(&(struct point){3, 4}) == 25 && norm(NULL) == 0);
    CHECK(fail(EDOM) == -1 && errno == EDOM);
    CHECK(evaluate(1) == 25 && guarded(2) == 27);
}

static void many(void)
{
    add_times(MANY);
}

static long add_twice(long x)
{
    return add(x, x) + add(0, 0);
}

static void nested(void)
{
    for (long i = 0; i < 10; i++)
        CHECK(apply(add_twice, i) == 4 * i);
}

static void *add_in_thread(void *count)
{
    add_times((long)count);
    return NULL;
}

static void threads(void)
{
    pthread_t ids[4];
    for (int round = 0; round < 50; round++) {
        for (int i = 0; i < 4; i++)
            CHECK(pthread_create(&ids[i], NULL, add_in_thread, (void *)500) == 0);
        for (int i = 0; i < 4; i++)
            pthread_join(ids[i], NULL);
    }
}

static void exit_beside_thread(void)
{
    pthread_t id;
    CHECK(pthread_create(&id, NULL, add_in_thread, (void *)(1L << 60)) == 0);
    add_times(MANY);
}

static int count_descriptors(void)
{
    int count = 0;
    DIR *list = opendir("/proc/self/fd");
    while (readdir(list))
        count++;
    closedir(list);
    return count;
}

static void wander(void)
{
    int before = count_descriptors();
    CHECK(chdir("/") == 0 && clearenv() == 0);
    add_times(MANY / 2);
    CHECK(count_descriptors() == before);
    closefrom(3);
    add_times(MANY / 2);
}

static void family(void)
{
    add_times(10);
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (child == 0) {
            add_times(100);
            _exit(0);
        }
        expect_success_of(child);
    }
    execl(arguments[0], arguments[0], "many", NULL);
    CHECK(!"reached");
}

static void killed(void)
{
    add_times(MANY);
    raise(SIGKILL);
}

static void size_limit(void)
{
    struct rlimit limit = {300000, 300000};
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    add_times(MANY);
}

static void confined(void)
{
    confine(1);
    signatures();
}

static void confined_from_start(void)
{
    confine(0);
    execl(arguments[0], arguments[0], "signatures", NULL);
    CHECK(!"reached");
}

static void without_files(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        DENY(openat),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
    add_times(MANY);
}

// No executable mapping may be anonymous, writable, or hold a page that differs from its file.
static void unchanged_code(void)
{
    enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };
    CHECK(prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0) == 0 || errno == EINVAL);
    add_times(MANY);
    FILE *maps = fopen("/proc/self/smaps", "r");
    int is_code = 0;
    for (char line[4200], access[5]; fgets(line, sizeof line, maps);) {
        if (sscanf(line, "%*x-%*x %4s", access) == 1 && (is_code = access[2] == 'x'))
            CHECK(access[1] == '-' && (strchr(line, '/') || strstr(line, "[v")));
        CHECK(!is_code || strncmp(line, "Anonymous:", 10) != 0 || strstr(line, " 0 kB"));
    }
}

#define WAY(name)                                                                                  \
    {                                                                                              \
#name, name                                                                                \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {WAY(signatures),
                WAY(many),
                WAY(nested),
                WAY(threads),
                WAY(exit_beside_thread),
                WAY(wander),
                WAY(family),
                WAY(killed),
                WAY(size_limit),
                WAY(confined),
                WAY(confined_from_start),
                WAY(without_files),
                WAY(unchanged_code)};
    arguments = argv;
    for (size_t i = 0; argc == 2 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(argv[1], ways[i].name) == 0) {
            ways[i].run();
            return 0;
        }
    }
    return 2;
}
