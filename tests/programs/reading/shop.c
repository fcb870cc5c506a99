// Nested calls, recursion and text arguments, on two threads.
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define KEEP __attribute__((noipa))

KEEP long count_down(long n)
{
    return n ? count_down(n - 1) + 1 : 0;
}

KEEP long look_up(const char *item)
{
    return count_down((long)strlen(item));
}

KEEP long order(const char *item, int quantity)
{
    long total = 0;
    for (int i = 0; i < quantity; i++)
        total += look_up(item);
    return total;
}

KEEP void *serve(void *unused)
{
    static const char *const items[] = {"tea", "coffee", "marzipan"};
    for (int i = 0; i < 60; i++)
        order(items[i % 3], i % 4 + 1);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, serve, NULL);
    serve(NULL);
    pthread_join(thread, NULL);
    puts("closed");
    return 0;
}
