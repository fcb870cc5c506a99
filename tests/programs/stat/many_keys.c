// Calls `visit` twice with each of COUNT keys, on each of THREADS short threads in turn.
// A third argument has it pause after each thread.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((noipa)) long visit(long key, double share)
{
    return key + (share > 0);
}

static void *work(void *count)
{
    for (long i = 0; i < 2 * (long)count; i++)
        visit(i % (long)count, 0.25);
    return NULL;
}

int main(int count, char **words)
{
    for (long i = count > 2 ? atol(words[2]) : 1; i > 0; i--) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, (void *)atol(words[1]));
        pthread_join(thread, NULL);
        if (count > 3)
            usleep(100);
    }
}
