// Spans that nest, with their probes in one function or in helpers, and ends that never fire. Each
// scene is a word on the command line. A span's argument is its id.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <sys/sdt.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define APART extern "C" __attribute__((noipa))

enum fate { ENDS, SLEEPS, RETURNS, LEAPS, THROWS };

static jmp_buf landing;
static volatile int counter;

APART void begin(int id)
{
    counter = counter + id;
}

APART void finish()
{
    counter = counter + 1;
}

// Says whether the caller goes on to its end.
APART bool work(fate how)
{
    if (how == SLEEPS)
        usleep(20000);
    if (how == LEAPS)
        longjmp(landing, 1);
    if (how == THROWS)
        throw std::runtime_error("no");
    return how != RETURNS;
}

// These two have spans from `id` down to the next multiple of ten. The innermost has the fate.
APART void inline_span(int id, fate how)
{
    STAP_PROBE1(app, start, id);
    if (id % 10)
        inline_span(id - 1, how);
    else if (!work(how))
        return;
    STAP_PROBE(app, done);
    counter = counter + 1;
}

APART void helper_span(int id, fate how)
{
    begin(id);
    if (id % 10)
        helper_span(id - 1, how);
    else if (!work(how))
        return;
    finish();
    counter = counter + 1;
}

APART void attempt(void (*span)(int, fate), int id, fate how)
{
    try {
        if (!setjmp(landing))
            span(id, how);
    } catch (const std::exception &) {
    }
    counter = counter + 1;
}

static void fates(void (*span)(int, fate))
{
    attempt(span, 12, ENDS);
    attempt(span, 22, RETURNS);
    attempt(span, 32, LEAPS);
    attempt(span, 42, THROWS);
    attempt(span, 51, SLEEPS);
}

static void failures()
{
    begin(1);
    for (int i = 0; i < 3; i++)
        attempt(helper_span, 10, i ? LEAPS : THROWS);
    work(SLEEPS);
    finish();
    for (volatile int i = 0; i < 4; i = i + 1) {
        if (!setjmp(landing)) {
            begin(20 + i);
            work(i % 2 ? ENDS : LEAPS);
            finish();
        }
    }
}

struct guard {
    explicit guard(int id)
    {
        begin(id);
    }
    ~guard()
    {
        finish();
    }
};

// The leaps land in the function that has both spans open.
APART void landings()
{
    for (volatile int rounds = 2; rounds; rounds = rounds - 1) {
        begin(rounds);
        for (volatile int i = 0; i < rounds; i = i + 1) {
            if (!setjmp(landing)) {
                begin(30 + i);
                work(i ? ENDS : LEAPS);
                finish();
            }
        }
        finish();
    }
    try {
        guard outer(3), inner(4);
        work(THROWS);
    } catch (const std::exception &) {
    }
}

// In the last round the inner span misses its end, and nothing leaps.
APART void skips(void (*start)(int), int rounds)
{
    for (int round = 1; round <= rounds; round++) {
        start(10 * round);
        start(10 * round + 1);
        if (work(round == rounds ? RETURNS : ENDS))
            finish();
        work(ENDS);
        finish();
        counter = counter + 1;
    }
}

// As an interpreter does, in one frame.
static void deep(int depth)
{
    for (int i = 0; i < depth; i++)
        begin(i);
    for (int i = 0; i < depth; i++)
        finish();
}

APART void open_inside(int id)
{
    begin(id);
    counter = counter + 1;
}

APART void close_inside()
{
    finish();
    counter = counter + 1;
}

static void overlap()
{
    for (int id = 1; id <= 2; id++) {
        open_inside(id);
        work(id == 1 ? SLEEPS : ENDS);
        close_inside();
    }
}

static int last_id, open_ids[1000], open_count;

// Starts and ends spans from any depth, and prints what it does.
APART void wander(int id, int depth)
{
    printf("entry:%d\n", id);
    for (int steps = depth ? 4 : 300; steps; steps--) {
        long choice = random() % 16;
        if (choice < 4 && depth < 6) {
            wander(++last_id, depth + 1);
        } else if (choice < 9) {
            printf("entry:%d\n", open_ids[open_count++] = ++last_id);
            begin(last_id);
        } else if (choice < 15 && open_count) {
            printf("return:%d\n", open_ids[--open_count]);
            finish();
        } else if (choice == 15) {
            usleep(200);
        }
    }
    for (; !depth && open_count; finish())
        printf("return:%d\n", open_ids[--open_count]);
    printf("return:%d\n", id);
}

// The first span shows that they outlive their frames.
static void wanderings()
{
    open_inside(0);
    finish();
    puts("entry:0 return:0");
    wander(++last_id, 0);
}

static void partings(char *program)
{
    finish();
    std::thread([] { begin(1); }).join();
    std::thread([] { close_inside(); }).join();
    begin(2);
    if (!fork()) {
        finish();
        helper_span(10, ENDS);
        _exit(0);
    }
    wait(nullptr);
    finish();
    begin(3);
    execl(program, program, "stray", nullptr);
}

static volatile sig_atomic_t signal_count;

static void signals()
{
    signal(SIGALRM, [](int) {
        helper_span(101, ENDS);
        signal_count = signal_count + 1;
    });
    itimerval often = {{0, 200}, {0, 200}}, never = {};
    setitimer(ITIMER_REAL, &often, nullptr);
    int rounds = 0;
    for (; signal_count < 200; rounds++)
        helper_span(11, ENDS);
    setitimer(ITIMER_REAL, &never, nullptr);
    printf("%d %d\n", rounds, signal_count);
}

// Each line of input starts the span with that id, or ends one if it is 0.
static void obey()
{
    for (char line[32]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        int id = (int)strtol(line, nullptr, 10);
        id ? begin(id) : finish();
        printf("did %s", line);
    }
}

int main(int argc, char **argv)
{
    for (char **scene = argv + 1; scene < argv + argc; scene++) {
        auto is = [scene](const char *name) { return strcmp(*scene, name) == 0; };
        if (is("inline") || is("helpers"))
            fates(is("inline") ? inline_span : helper_span);
        else if (is("failures"))
            failures();
        else if (is("deep") || is("deeper"))
            deep(is("deep") ? 5000 : 16400);
        else if (is("landings"))
            landings();
        else if (is("skips") || is("deeper_skips"))
            skips(is("skips") ? begin : open_inside, 4);
        else if (is("wander"))
            wanderings();
        else if (is("overlap"))
            overlap();
        else if (is("partings"))
            partings(argv[0]);
        else if (is("stray"))
            finish(), helper_span(20, ENDS);
        else if (is("signals"))
            signals();
        else if (is("obey"))
            obey();
    }
}
