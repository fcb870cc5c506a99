// A pointer leads to a page of the thread's own stack, which another thread has taken away: in the
// first thread, in a second one, and in a third that gets the second's addresses anew.
// build: cc -O2 -g -pthread {src} -o {out}
// run: {out} {variant}
// variant: guard guard
// variant: munmap munmap
// variant: mremap_onto mremap_onto
// trace: note
// call: note {"text": "taken"}
// call: note {"text": "<unreadable>"}
// call: note {"text": "taken"}
// call: note {"text": "<unreadable>"}
// call: note {"text": "taken"}
// call: note {"text": "<unreadable>"}
#include "../withdraw.h"

#include <pthread.h>

enum { STACK_BYTES = 64 * PAGE };

static const char *way;

static void *take(void *page)
{
    withdraw(way, page);
    return NULL;
}

static void run_thread(void *(*function)(void *), void *argument, pthread_attr_t *attributes)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, attributes, function, argument));
    CHECK(!pthread_join(thread, NULL));
}

static void *lose_page(void *unused)
{
    char room[3 * PAGE], *page = page_within(room);
    note(strcpy(page, "taken"));
    run_thread(take, page, NULL);
    note(page);
    give_back(page);
    return unused;
}

int main(int count, char **words)
{
    CHECK(count == 2);
    way = words[1];
    lose_page(NULL);
    char *stack = NULL;
    for (int i = 0; i < 2; i++) {
        stack = mmap(stack, STACK_BYTES, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0);
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        CHECK(!pthread_attr_setstack(&attributes, stack, STACK_BYTES));
        run_thread(lose_page, NULL, &attributes);
        CHECK(!munmap(stack, STACK_BYTES));
    }
}
