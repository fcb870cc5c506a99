// A thread shuts itself out of a constant and a page of its stack by a protection key, long after
// they got that key. The kernel still copies them. Without keys, nothing is shut.
// build: cc -O2 -g -pthread {src} -o {out}
// trace: note
// call: note {"text": "constant"}
// call: note {"text": "stack"}
#include "../withdraw.h"

#include <pthread.h>

__attribute__((aligned(PAGE))) static const char constant[PAGE] = "constant";

static void *run(void *unused)
{
    char room[3 * PAGE], *page = strcpy(page_within(room), "stack");
    int key = pkey_alloc(0, 0);
    if (key > 0) {
        CHECK(!pkey_mprotect((void *)constant, PAGE, PROT_READ, key));
        CHECK(!pkey_mprotect(page, PAGE, PROT_READ | PROT_WRITE, key));
        for (int i = 0; i < 100; i++)
            CHECK(!munmap(mmap(NULL, PAGE, PROT_NONE, ANONYMOUS, -1, 0), PAGE));
        CHECK(!pkey_set(key, PKEY_DISABLE_ACCESS));
    }
    note(constant);
    note(page);
    give_back(page);
    return unused;
}

int main(void)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, run, NULL));
    CHECK(!pthread_join(thread, NULL));
}
