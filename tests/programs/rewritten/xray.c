// Has XRay patch and unpatch a function that another thread keeps calling.
#include <pthread.h>
#include <stdlib.h>

int __xray_patch(void), __xray_unpatch(void);

static volatile int is_done;

__attribute__((noinline, xray_always_instrument)) int serve(int n)
{
    volatile int m = n;
    return m * 3 + 1;
}

__attribute__((noinline, xray_never_instrument)) int plain(int n)
{
    volatile int m = n;
    return m + 1;
}

static void *keep_calling(void *unused)
{
    while (!is_done)
        if (serve(2) != 7)
            abort();
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, keep_calling, NULL);
    for (int i = 0; i < 20; i++)
        if (__xray_patch() != 1 || plain(i) != i + 1 || __xray_unpatch() != 1)
            abort();
    is_done = 1;
    return pthread_join(thread, NULL);
}
