// Gives a user every reason to record nothing. Each of its threads makes as many calls as it is
// told.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define TRACED __attribute__((noipa))

enum { THREADS = 3 };

TRACED int attempt(int n, const char *word)
{
    return n == 2 ? -1 : *word;
}
extern int __attempt(int n, const char *word) __attribute__((alias("attempt")));

TRACED int never(void)
{
    return 0;
}

static int rounds;

static void *work(void *word)
{
    for (int i = 0; i < rounds; i++)
        attempt(i, word);
    return NULL;
}

int main(int argc, char **argv)
{
    rounds = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 4;
    pthread_t threads[THREADS];
    char *word = calloc(2, 1);
    *word = 'a';
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, word);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%d\n", rounds);
    free(word);
    return 0;
}
