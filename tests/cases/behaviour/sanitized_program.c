// A program built with a sanitizer, whose runtime must load first and owns much of the memory.
// build: {variant} -O1 -g -pthread {src} -o {out}
// variant: gcc-asan gcc -fsanitize=address
// variant: clang-asan clang -fsanitize=address
// trace: work copy
// expect: work calls=2000 returns=2000
// expect: copy calls=2 returns=2
#include "../case.h"

#include <pthread.h>
#include <string.h>

TRACED char *copy(const char *text)
{
    // A tail call to the sanitizer, which looks at its caller, would hide the return.
    char *volatile result = strdup(text);
    return result;
}

static void *run(void *unused)
{
    work_times(1000);
    free(copy("text"));
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, NULL);
    run(NULL);
    pthread_join(thread, NULL);
}
