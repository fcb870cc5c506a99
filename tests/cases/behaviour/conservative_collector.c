// The only pointer to an object is in a callee-saved register while the collector runs.
// build: cc -O2 -g {src} -o {out} -lgc
// trace: collect
// expect: collect calls=20 returns=20 left_by_jump=0
#include "../case.h"

#include <gc.h>

static int finalized;

static void finalize(void *object, void *unused)
{
    finalized += object != unused;
}

static KEEP void collect_all(void)
{
    volatile char wipe[16384] = {0};
    GC_gcollect();
    GC_invoke_finalizers();
    CHECK(wipe[0] == 0);
}

TRACED void collect(void)
{
    JUMP_TO(collect_all);
}

TRACED void *make(void)
{
    void *object = GC_malloc(64);
    GC_register_finalizer(object, finalize, NULL, NULL, NULL);
    return object;
}

int main(void)
{
    GC_INIT();
    register void *object __asm__("r15") = make();
    for (int i = 0; i < 20; i++) {
        __asm__ volatile("" : "+r"(object));
        collect();
        __asm__ volatile("" : "+r"(object));
        CHECK(!finalized);
    }
}
