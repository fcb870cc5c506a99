// Times a loop of calls, on threads other than the main one. It starts at the first line of its
// input and exits at the end of it, so that a tool can attach before and look after.
//
// usage: loop KIND COUNT [THREADS]
#include "clock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <unistd.h>

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tracepoints.h"
#endif

#define TEXT "SELECT name FROM users WHERE id = 7"

__attribute__((noipa)) long work(long a, long b)
{
    return a * 1000 + b;
}
__attribute__((noipa)) long note(const char *text)
{
    return text[0] * 1000L;
}
__attribute__((noipa)) long note_both(const char *one, const char *other)
{
    return one[0] * 1000L + other[0];
}

struct order {
    long id;
    int count, price;
    double weight;
};

__attribute__((noipa)) long place(const struct order *order)
{
    return order->id * 1000;
}

static void plain(long count)
{
    for (long i = 0; i < count; i++)
        work(i, 7);
}

static inline void read_tsc(void)
{
    __asm__ volatile("rdtsc" : : : "rax", "rdx");
}

static void between_rdtsc(long count)
{
    for (long i = 0; i < count; i++) {
        read_tsc();
        work(i, 7);
        read_tsc();
    }
}

static void literal(long count)
{
    for (long i = 0; i < count; i++)
        note(TEXT);
}

static void on_stack(long count)
{
    char text[] = TEXT;
    for (long i = 0; i < count; i++)
        note(text);
}

// A prime stride visits all of the objects, and each on another page than the last.
enum { OBJECTS = 20000, STRIDE = 7919 };
static char *texts[OBJECTS];
static struct order *orders[OBJECTS];

static void fill_heap(void)
{
    for (int i = 0; i < OBJECTS; i++)
        texts[i] = strdup(TEXT);
    for (int i = 0; i < OBJECTS; i++) {
        orders[i] = malloc(sizeof *orders[i]);
        *orders[i] = (struct order){i, 7, 100, 1.5};
    }
}

static inline int next_object(int at)
{
    return at + STRIDE < OBJECTS ? at + STRIDE : at + STRIDE - OBJECTS;
}

static void on_heap(long count)
{
    for (int at = 0; count--; at = next_object(at))
        note(texts[at]);
}

static void struct_on_heap(long count)
{
    for (int at = 0; count--; at = next_object(at))
        place(orders[at]);
}

// Generated code could unmap memory unseen, so graft has the kernel copy from such a program.
static void map_code(void)
{
    if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        abort();
}

static void on_heap_with_jit(long count)
{
    map_code();
    on_heap(count);
}

static void pair_on_heap(long count)
{
    map_code();
    char *one = strdup(TEXT), *other = strdup(TEXT);
    for (long i = 0; i < count; i++)
        note_both(one, other);
    free(one);
    free(other);
}

#ifdef _SDT_HAS_SEMAPHORES
__attribute__((section(".probes"))) volatile unsigned short bench_hit_semaphore;
#else
enum { bench_hit_semaphore = 1 };
#endif

static void with_sdt(long count)
{
    for (long i = 0; i < count; i++) {
        long result = work(i, 7);
        if (bench_hit_semaphore)
            STAP_PROBE2(bench, hit, i, result);
    }
}

#ifdef WITH_LTTNG
static void with_tracepoints(long count)
{
    for (long i = 0; i < count; i++) {
        lttng_ust_tracepoint(bench, work_entry, i, 7);
        long result = work(i, 7);
        lttng_ust_tracepoint(bench, work_return, result);
    }
}
#endif

#ifdef WITH_LIBRARY
long library_work(long a, long b);
void with_spdlog(long count);
void with_tracef(long count);

static void in_library(long count)
{
    for (long i = 0; i < count; i++)
        library_work(i, 7);
}
#endif

static const struct kind {
    const char *name;
    void (*run)(long count);
} kinds[] = {
    {"plain", plain},
    {"rdtsc", between_rdtsc},
    {"literal", literal},
    {"stack", on_stack},
    {"heap", on_heap},
    {"heap-struct", struct_on_heap},
    {"heap-jit", on_heap_with_jit},
    {"heap-pair", pair_on_heap},
    {"sdt", with_sdt},
#ifdef WITH_LTTNG
    {"lttng", with_tracepoints},
#endif
#ifdef WITH_LIBRARY
    {"library", in_library},
    {"spdlog", with_spdlog},
    {"tracef", with_tracef},
#endif
    {NULL, NULL},
};

static const struct kind *kind = kinds;
static long calls;
static pthread_barrier_t together;

static void *time_loop(void *unused)
{
    pthread_barrier_wait(&together);
    long start_ns = now_ns();
    kind->run(calls);
    long elapsed_ns = now_ns() - start_ns;
    pthread_barrier_wait(&together);
    return (void *)elapsed_ns;
}

int main(int argc, char **argv)
{
    while (argc > 2 && kind->name && strcmp(kind->name, argv[1]) != 0)
        kind++;
    if (argc <= 2 || !kind->name)
        return 2;
    calls = atol(argv[2]);
    int count = argc > 3 ? atoi(argv[3]) : 1;
    if (strncmp(kind->name, "heap", strlen("heap")) == 0)
        fill_heap();
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // lets graft attach under Yama
    dprintf(STDOUT_FILENO, "ready %d\n", getpid());
    getchar();

    pthread_t threads[count];
    pthread_barrier_init(&together, NULL, count);
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, time_loop, NULL);
    double total_ns = 0;
    for (int i = 0; i < count; i++) {
        void *elapsed_ns;
        pthread_join(threads[i], &elapsed_ns);
        total_ns += (long)elapsed_ns;
    }
    dprintf(STDOUT_FILENO, "%.3f ns a call\n", total_ns / count / calls);
    while (getchar() != EOF)
        continue;
}
